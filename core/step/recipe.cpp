#include "step/recipe.hpp"

#include "scenario/param_groups.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bh::host {
namespace {

double declared_rate(const Choice& optimizer) {
  const Value* rate = optimizer.option("lr");
  if (rate == nullptr) {
    throw Error(optimizer.name.text + " does not declare the option \"lr\"");
  }
  return rate->as_real(0, HUGE_VAL);
}

void describe_group(const Recipe::Group& group, const Network& network, const std::string& prefix,
                    Properties& all) {
  Tensors tensors(group.variables.size());
  std::ranges::transform(group.variables, tensors.begin(),
                         [&](std::size_t i) { return network.variables[i].tensor; });
  all[prefix + "tensors"] = fmt::format("{}", fmt::join(tensors, " "));
  const bh_schedule& s = group.schedule;
  all[prefix + "schedule"] = fmt::format("{} {} {} {} {} {} {} {}", s.decay, s.warmup, s.length,
                                         s.stride, s.period, s.start, s.end, s.gain);
  all[prefix + "optimizer"] = group.optimizer.name;
  for (const auto& [name, text] : group.optimizer.options) {
    all[fmt::format("{}optimizer.{}", prefix, name)] = text;
  }
}

} // namespace

double Recipe::rate_of(const Group& group, const bh_step_state& state) const {
  return state.learning_rate *
         (plain ? 1 : factor_at(group.schedule, state.updates + state.skipped));
}

double Recipe::clip_factor(double norm) const {
  return max_norm > 0 ? std::min(max_norm / (norm + 1e-6), 1.0) : 1;
}

bool has_plain_recipe(const Settings& settings) {
  return settings.param_groups.empty() && settings.clip_grad_norm == 0 &&
         settings.schedule.is_plain();
}

Recipe make_recipe(const Cell& cell, const Network& network,
                   const std::function<std::int64_t()>& steps_per_epoch) {
  const Settings& settings = cell.settings;
  if (settings.task != "train") {
    return {};
  }
  Recipe recipe{.max_norm = settings.clip_grad_norm, .plain = has_plain_recipe(settings)};
  const std::int64_t steps = recipe.plain ? 1 : steps_per_epoch();
  const std::vector<std::size_t> owners = assign_groups(network, settings.param_groups);
  for (std::size_t owner = 0; owner <= settings.param_groups.size(); ++owner) {
    const ParamGroup* given = owner > 0 ? &settings.param_groups[owner - 1] : nullptr;
    const Choice& optimizer = given != nullptr ? given->optimizer : settings.optimizer;
    const std::string& file = cell.plugins.at(owner > 0 ? optimizer_role(owner - 1) : "optimizer");
    Recipe::Group group{
        {file, optimizer.option_texts(), load_plugin(file).name},
        {},
        in_steps(given != nullptr ? given->schedule.value_or(settings.schedule) : settings.schedule,
                 steps, settings.epochs)};
    for (std::size_t i = 0; i < owners.size(); ++i) {
      if (owners[i] == owner && network.variables[i].trainable()) {
        group.variables.push_back(i);
      }
    }
    if (!group.variables.empty()) {
      group.schedule.gain = declared_rate(optimizer);
      recipe.learning_rate = std::max(recipe.learning_rate, group.schedule.gain);
      recipe.groups.push_back(std::move(group));
    }
  }
  std::uint64_t period = 1;
  for (const Recipe::Group& group : recipe.groups) {
    period = std::max(period, group.schedule.period);
  }
  for (Recipe::Group& group : recipe.groups) {
    group.schedule.period = period;
    group.schedule.gain = recipe.learning_rate > 0 ? group.schedule.gain / recipe.learning_rate : 1;
  }
  return recipe;
}

Properties framework_recipe(const Recipe& recipe, const Workload& workload,
                            const Network& network) {
  Properties all;
  if (!workload.has_backward()) {
    return all;
  }
  for (const Variable& variable : network.variables) {
    if (variable.frozen) {
      all["frozen"] += fmt::format("{} ", variable.tensor);
    }
  }
  if (workload.label_smoothing > 0) {
    all["label_smoothing"] = fmt::format("{}", workload.label_smoothing);
  }
  if (workload.sums_loss) {
    all["loss_reduction"] = "sum";
  }
  if (!recipe.plain) {
    all["clip_grad_norm"] = fmt::format("{}", recipe.max_norm);
    all["groups"] = std::to_string(recipe.groups.size());
    for (std::size_t i = 0; i < recipe.groups.size(); ++i) {
      describe_group(recipe.groups[i], network, fmt::format("group{}.", i), all);
    }
  }
  return all;
}

} // namespace bh::host
