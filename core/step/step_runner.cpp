#include "step/step_runner.hpp"

#include "step/initial_values.hpp"
#include "step/training.hpp"

#include <fmt/format.h>

namespace bh::host {

void StepRunner::open_optimizers(const Cell& cell, const Network& network, const Device& device,
                                 const ModelState* model) {
  optimizers_.emplace(
      make_recipe(cell, network, [this] { return std::ssize(steps_of_epoch(*this)); }), device,
      cell.plugins.at("device"), model);
}

void StepRunner::restart() {
  const bool fresh = workload().task == Task::inference && !workload().model.has_weights();
  restart((fresh ? inference_values : default_values)(network(), workload().seed));
}

void StepRunner::restart(const ValueSource& values) {
  load(values);
  reset_history();
}

void StepRunner::reset_history() {
  clear_history();
  bh_step_state state{};
  state.learning_rate = learning_rate();
  state.loss_scale = scale_is_dynamic() ? initial_scale : static_cast<float>(loss_scale_);
  write_state(state);
}

void StepRunner::edit_state(const std::function<void(bh_step_state&)>& edit) {
  bh_step_state state = read_state();
  edit(state);
  write_state(state);
}

Values StepRunner::output() const {
  Values all;
  for (const std::int32_t tensor : network().outputs) {
    const Values values = download(place_result(tensor));
    all.insert(all.end(), values.begin(), values.end());
  }
  return all;
}

bh_step_state StepRunner::with_totals(bh_step_state state) const {
  std::array sums{state.loss_sum, static_cast<double>(state.correct)};
  comm().combine(BH_SUM, sums);
  state.loss_sum = sums[0];
  state.correct = static_cast<std::uint64_t>(sums[1]);
  return state;
}

void require_finite(const Values& values, const std::string& name) {
  if (!std::ranges::all_of(values, [](double x) { return std::isfinite(x); })) {
    throw Diverged(
        fmt::format("training diverged: {} is not finite. Try a lower learning rate", name));
  }
}

void require_progress(const bh_step_state& state) {
  constexpr std::uint32_t most_skips_at_floor = 3;
  if (state.floor_streak >= most_skips_at_floor) {
    throw Diverged(
        fmt::format("every step overflows, even at the least loss scale, 2^{} ({} skipped, "
                    "{} applied). Scaling cannot cure a forward pass that is not finite: "
                    "try a lower learning rate, or bf16",
                    std::log2(dynamic_scaler.floor), state.skipped, state.updates));
  }
}

} // namespace bh::host
