#include "step/optimizers.hpp"

namespace bh::host {

Optimizers::Optimizers(Recipe recipe, const Device& device,
                       const std::filesystem::path& device_file, const ModelState* model)
    : recipe_(std::move(recipe)), device_(device), open_(recipe_.groups.size()) {
  std::vector<bh_schedule> schedules(open_.size());
  for (std::size_t i = 0; i < open_.size(); ++i) {
    const Recipe::Group& group = recipe_.groups[i];
    Open& open = open_[i];
    open.table = &load_table<bh_optimizer_table>(group.optimizer.file);
    open.trainables.size = sizeof open.trainables;
    if (model != nullptr) {
      std::ranges::transform(group.variables, std::back_inserter(open.parameters),
                             [&](std::size_t variable) { return model->parameter(variable); });
      open.trainables = model->trainables();
      open.trainables.parameter_count = static_cast<std::uint32_t>(open.parameters.size());
      open.trainables.parameters = open.parameters.data();
    }
    if (open.table->create != nullptr) {
      open.self = instantiate(open.table->create, open.table->destroy, &device.raw(),
                              RawOptions(group.optimizer.options).get(), &open.trainables);
    }
    schedules[i] = group.schedule;
  }
  if (recipe_.plain || model == nullptr) {
    return;
  }
  table_ = optional_table<bh_recipe_table>(device_file);
  if (table_ == nullptr) {
    throw Unsupported("the device's plugin lacks the table " BH_RECIPE_TABLE
                      ", so it has no parameter groups, clipping or schedules by step");
  }
  if (const bh_trainables& all = model->trainables(); recipe_.max_norm > 0) {
    clipped_.assign(all.gradient_arenas, all.gradient_arenas + all.gradient_arena_count);
  }
  schedules_ = device.allocate_copy(schedules.data(), schedules.size() * sizeof(bh_schedule));
  squares_ = device.allocate(clipped_.size() * BH_PARTIAL_SUMS * sizeof(double));
  states_ = device.allocate(open_.size() * sizeof(bh_step_state));
}

void Optimizers::restart() const {
  for (const Open& open : open_) {
    call(open.table->restart, open.self.get(), device_.stream());
  }
}

void Optimizers::enqueue_states(const bh_step_state* state) const {
  auto* squares = static_cast<double*>(squares_.get());
  for (std::size_t i = 0; i < clipped_.size(); ++i) {
    call(table_->sum_squares, device_.raw().self, &clipped_[i], squares + i * BH_PARTIAL_SUMS,
         device_.stream());
  }
  const bh_group_states request{sizeof request,
                                static_cast<std::uint32_t>(open_.size()),
                                static_cast<const bh_schedule*>(schedules_.get()),
                                squares,
                                clipped_.size() * BH_PARTIAL_SUMS,
                                recipe_.max_norm,
                                state,
                                static_cast<bh_step_state*>(states_.get())};
  call(table_->write_states, device_.raw().self, &request, device_.stream());
}

void Optimizers::enqueue(const bh_step_state* state) const {
  if (!recipe_.plain) {
    enqueue_states(state);
    state = static_cast<const bh_step_state*>(states_.get());
  }
  for (std::size_t i = 0; i < open_.size(); ++i) {
    call(open_[i].table->step, open_[i].self.get(), state + i, device_.stream());
  }
}

void Optimizers::apply_rule(std::size_t group, const bh_rule_step& step) const {
  open_.at(group).table->rule(open_[group].self.get(), &step);
}

std::uint64_t Optimizers::state_per_weight(std::size_t group) const {
  return open_.at(group).table->state_per_weight;
}

} // namespace bh::host
