#include "scenario/param_groups.hpp"

#include "graph/network.hpp"

#include <fmt/format.h>

namespace bh::host {
namespace {

constexpr std::size_t most_param_groups = 256;

ParamGroup read_param_group(const Value& value) {
  ParamGroup group;
  Value selection{.kind = Value::Kind::map, .location = value.location};
  for (const Value& entry : value.entries()) {
    if (std::ranges::count(selection_keys, entry.key) != 0) {
      selection.set(entry);
    } else if (entry.key == "optimizer") {
      group.optimizer = read_choice(entry);
    } else if (entry.key == "schedule") {
      group.schedule = read_schedule(entry);
    } else {
      group.options.push_back(entry);
    }
  }
  group.parameters = read_selection(selection);
  if (!group.parameters.is_given()) {
    value.fail("a group needs match, kind or except to select its parameters.");
  }
  return group;
}

} // namespace

std::vector<ParamGroup> read_param_groups(const Value& value) {
  const std::vector<Value> maps = value.as_list();
  if (maps.size() > most_param_groups) {
    value.fail(fmt::format("there are more than {} groups.", most_param_groups));
  }
  std::vector<ParamGroup> groups(maps.size());
  std::ranges::transform(maps, groups.begin(), read_param_group);
  return groups;
}

Value param_groups_value(const std::vector<ParamGroup>& groups) {
  Value list;
  for (const ParamGroup& group : groups) {
    list.kind = Value::Kind::list;
    Value& map = list.items.emplace_back(selection_value(group.parameters));
    std::ranges::for_each(group.options, [&](const Value& option) { map.set(option); });
    if (group.optimizer.is_given()) {
      map.set(to_value(choice_value(group.optimizer), "optimizer"));
    }
    if (group.schedule) {
      map.set(to_value(schedule_value(*group.schedule), "schedule"));
    }
  }
  return list;
}

Choice optimizer_of(const ParamGroup& group, const Choice& usual) {
  Choice choice = group.optimizer.is_given() ? group.optimizer : usual;
  for (const Value& option : group.options) {
    std::erase_if(choice.options, [&](const Value& given) { return given.key == option.key; });
    choice.options.push_back(option);
    choice.label.clear();
  }
  return choice;
}

std::string optimizer_role(std::size_t index) { return fmt::format("optimizer.{}", index + 1); }

std::vector<std::size_t> assign_groups(const Network& network,
                                       const std::vector<ParamGroup>& groups) {
  std::vector<std::size_t> owners(network.variables.size());
  for (std::size_t i = 0; i < groups.size(); ++i) {
    for (const std::size_t variable : select_parameters(network, groups[i].parameters)) {
      owners[variable] = owners[variable] == 0 ? i + 1 : owners[variable];
    }
    if (std::ranges::count(owners, i + 1) == 0) {
      groups[i].parameters.location.fail(
          "param_groups: earlier groups take all that this one selects. Put it before them.");
    }
  }
  return owners;
}

void require_recipe_fits(Network network, const Settings& settings) {
  freeze_parameters(network, settings.freeze);
  if (!settings.has_backward()) {
    return;
  }
  assign_groups(network, settings.param_groups);
  if (settings.freeze.is_given() && std::ranges::none_of(network.variables, &Variable::trainable) &&
      (settings.task == "train" || !settings.input_grad)) {
    settings.freeze.location.fail("freeze leaves no parameter to train.");
  }
  if (network.labels < 0 && (settings.label_smoothing > 0 || settings.loss_reduction == "sum")) {
    settings.model.name.location.fail(
        fmt::format("{} needs the loss cross_entropy, which this cell does not have.",
                    settings.label_smoothing > 0 ? "label_smoothing" : "loss_reduction: sum"));
  }
}

std::string recipe_fit_key(const Settings& settings) {
  return fmt::format("{} {} {} {}", write_json(selection_value(settings.freeze)),
                     write_json(param_groups_value(settings.param_groups)),
                     settings.label_smoothing > 0, settings.loss_reduction);
}

} // namespace bh::host
