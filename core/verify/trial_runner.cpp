#include "verify/trial_runner.hpp"

#include "verify/inspection.hpp"
#include "verify/update_probes.hpp"

#include <fmt/format.h>

namespace bh::host {

void TrialRunner::reset_history() {
  runner_.reset_history();
  updates_.reset_history();
}

void TrialRunner::load(const Trial& trial, bool poisons) {
  constexpr double poison = 1000;
  trial.load(runner_);
  if (trainer_ == nullptr) {
    return;
  }
  if ((runner_.workload().compile_flags & BH_CONSTANT_WEIGHTS) != 0) {
    // A plan may prepare new weights in its first run. Timed steps are not such runs, so the
    // checked one must not be either. This one takes the batch that follows the trial's.
    const bh_step_state start = runner_.read_state();
    runner_.edit_state([&](bh_step_state& state) {
      state.cursor += runner_.workload().input.n * runner_.workload().accumulate_steps;
    });
    trainer_->executor().enqueue(trainer_->executor().full_plan());
    runner_.edit_state([&](bh_step_state& state) { state = start; });
  }
  poison_workspace(trainer_->executor());
  trainer_->executor().model().clear_gradients();
  const std::vector<Variable>& variables = trial.graphs.network().variables;
  for (std::size_t i = 0; i < variables.size(); ++i) {
    if (variables[i].gradient < 0) {
      continue;
    }
    const TensorRef gradient = runner_.place(i, Storage::gradient);
    if (!trial.earlier_gradients.empty()) {
      oracle_.store(trial.earlier_gradients.at(variables[i].gradient), gradient);
    } else if (poisons && !runner_.gradients_accumulate()) {
      oracle_.store(oracle_.random(shape_of(gradient.view), BH_F16, 0, 0, poison), gradient);
    }
  }
}

Arrays TrialRunner::results_of(const Trial& trial) {
  const StepGraphs& graphs = trial.graphs;
  const Network& network = graphs.network();
  Arrays results;
  Tensors shown = network.outputs;
  shown.push_back(network.input_gradient);
  for (const std::int32_t tensor : shown) {
    if (graphs.results().contains(tensor)) {
      results[tensor] = oracle_.fetch(runner_.place_result(tensor));
    }
  }
  for (std::size_t i = 0; i < network.variables.size(); ++i) {
    const Variable& variable = network.variables[i];
    if (variable.gradient >= 0) {
      results[variable.gradient] = oracle_.fetch(runner_.place(i, Storage::gradient));
    } else if (graphs.results().contains(variable.tensor)) {
      results[variable.tensor] = oracle_.fetch(runner_.place(i, Storage::value));
    }
  }
  trial.add_sums(runner_.read_state(), results);
  return results;
}

/// Whether a gradient is not finite, on any rank. A step must then have been skipped.
bool TrialRunner::overflowed(const Trial& trial, const Arrays& results, bool skipped) {
  const Network& network = trial.graphs.network();
  bool found = skipped && runner_.gradients_accumulate(); // The step has cleared them.
  for (const auto& [tensor, array] : results) {
    const bool of_parameter = network.tensor(tensor).role == BH_GRADIENT;
    if ((!of_parameter && tensor != network.input_gradient) || oracle_.is_finite(array)) {
      continue;
    }
    found = true;
    if (of_parameter && !skipped && may_skip()) {
      throw VerificationError(
          fmt::format("{} is not finite at a loss scale of {:g}, and yet the overflow flag "
                      "was not set, so the update was not skipped. {}",
                      name_of_result(network, tensor), trial.loss_scale,
                      node_text(network.graph, *trial.graphs.evaluator().source_of(tensor))));
    }
  }
  return runner_.comm().any(found);
}

/// Where gradients explode, rounding decides in which layer they overflow. So the oracle runs at a
/// larger scale, at which it overflows some layers sooner than any right backend.
std::set<std::int32_t> TrialRunner::out_of_range(Trial trial, const Arrays& results) const {
  constexpr double headroom = 32;
  trial.loss_scale *= headroom;
  std::set<std::int32_t> found;
  for (const auto& [tensor, rounded] : trial.compute({Arithmetic::Kind::rounded})) {
    if (results.contains(tensor) && !oracle_.is_finite(results.at(tensor)) &&
        !oracle_.is_finite(rounded)) {
      found.insert(tensor);
    }
  }
  return found;
}

StepOutcome TrialRunner::run(Trial& trial, std::optional<std::uint64_t> position) {
  constexpr int most_reductions = 3;
  constexpr double reduction = 32;
  const Evidence* evidence = trainer_ != nullptr ? trainer_->evidence() : nullptr;
  ++steps_;
  for (int reductions = 0;; ++reductions) {
    load(trial, true);
    // At the usual rates, weight decay would move a weight by less than a rounding.
    runner_.edit_state([&](bh_step_state& state) {
      state.learning_rate = steps_ % 2 == 0 ? 0.5 : 0.25;
      move_in_schedule(runner_.recipe(), position, state);
    });
    const bh_step_state before = runner_.read_state();
    if (trial.graphs.mode() == Mode::evaluation) {
      runner_.evaluate(trial.graphs.batches());
    } else {
      runner_.run_steps(std::array{trial.graphs.batches()});
    }
    Arrays results = results_of(trial); // At once, so that work which is still under way shows.
    const bool skipped = runner_.read_state().skipped != before.skipped;
    const bool overflow = overflowed(trial, results, skipped);
    if (!overflow && skipped && reductions == most_reductions) {
      throw VerificationError(
          "the overflow flag is set, and the update skipped, though every gradient is finite");
    }
    if (!overflow && !skipped) {
      if (evidence != nullptr && trial.graphs.mode() == Mode::step &&
          trial.graphs.batches() == runner_.full_step()) {
        check_joined(trial, evidence->read(trial.cursor / evidence->samples_per_step()));
      }
      const bool updated = runner_.updates() && trial.graphs.mode() == Mode::step;
      return {results, updated ? updates_.check(trial, before, results) : Finding()};
    }
    reset_history();
    if (reductions == most_reductions) {
      return {results, {}, out_of_range(trial, results)};
    }
    trial.earlier_gradients.clear();
    trial.loss_scale /= reduction;
  }
}

/// Work on another stream or thread that ended too late for the results is wrong by the oracle.
/// This finds what ended in time for those, but after the clock had stopped.
void TrialRunner::check_joined(const Trial& trial, const Evidence::Row& at_the_end) const {
  const Evidence& evidence = *trainer_->evidence();
  evidence.checker().drain();
  evidence.enqueue();
  const Evidence::Row later = evidence.read(trial.cursor / evidence.samples_per_step());
  for (const Evidence::Column& column : evidence.columns()) {
    if (column.is_result() && !column.is_same(at_the_end, later)) {
      const Network& network = trial.graphs.network();
      throw VerificationError(fmt::format(
          "{} changed after its step had ended: work was left on a stream or a "
          "thread that was not joined. {}",
          name_of_result(network, column.tensor),
          node_text(network.graph, *trial.graphs.evaluator().source_of(column.tensor))));
    }
  }
}

Finding TrialRunner::update_again(Trial trial, const Arrays& results) {
  trial.loss_scale *= 4;
  trial.load(runner_);
  runner_.edit_state([&](bh_step_state& state) { move_in_schedule(runner_.recipe(), {}, state); });
  const bh_step_state before = runner_.read_state();
  trainer_->enqueue_update(false);
  return updates_.check(trial, before, results);
}

void TrialRunner::check_recipe(Trial trial) {
  const auto require = [](Finding update, const std::string& when) {
    update.place += when;
    update.require();
  };
  const Recipe& recipe = runner_.recipe();
  Arrays results;
  for (const std::uint64_t position : telling_positions(recipe)) {
    StepOutcome step = run(trial, position);
    require(step.update, fmt::format(" in step {} of the schedule", position + 1));
    results = std::move(step.results);
  }
  const double norm =
      trainer_ != nullptr && recipe.max_norm > 0 ? updates_.gradient_norm(trial, results) : 0;
  if (!std::isnormal(norm)) {
    return;
  }
  // Under another loss scale, the same gradients lie on either side of the limit.
  runner_.edit_state(
      [&](bh_step_state& state) { state.learning_rate /= std::max(recipe.max_norm, 1.0); });
  for (const double times_limit : {0.25, 8.0}) {
    trial.loss_scale = std::exp2(std::ceil(std::log2(norm / (times_limit * recipe.max_norm)))) / 4;
    require(update_again(trial, results), times_limit < 1 ? " with gradients too small to clip"
                                                          : " with gradients to be clipped");
  }
}

void TrialRunner::require_movement() const {
  if (updates_.is_idle()) {
    throw VerificationError(
        "the update of every weight leaves it as it was, though it has a gradient");
  }
}

bool TrialRunner::plan_sets_overflow() const {
  return may_skip() && trainer_ != nullptr &&
         (trainer_->executor().full_plan().plan.info().flags & BH_PLAN_SETS_OVERFLOW) != 0;
}

void TrialRunner::check_first_overflow(Trial trial) {
  for (bool found = false; !found && trial.loss_scale < 0x1p40;) {
    trial.loss_scale *= 4;
    reset_history();
    load(trial, false);
    runner_.run_steps(std::array{runner_.full_step()});
    found = runner_.read_state().skipped != 0 || overflowed(trial, results_of(trial), false);
  }
}

void TrialRunner::check_overflow() {
  const std::vector<Variable>& variables = runner_.network().variables;
  const auto first = std::ranges::find_if(variables, &Variable::trainable);
  if (!may_skip() || first == variables.end()) {
    return;
  }
  reset_history();
  const Values before = runner_.value(first - variables.begin());
  if (trainer_ == nullptr || plan_sets_overflow()) {
    runner_.edit_state([](bh_step_state& state) { state.loss_scale = HUGE_VALF; });
    runner_.run_steps(std::array{runner_.full_step()});
  } else {
    const TensorRef gradient = runner_.place(first - variables.begin(), Storage::gradient);
    oracle_.store(oracle_.random(shape_of(gradient.view), BH_F32, 0, 0, HUGE_VAL), gradient);
    trainer_->enqueue_update(false);
  }
  if (runner_.read_state().skipped != 1) {
    throw VerificationError(
        "a gradient is infinite, and yet the overflow flag was not set, so the update was "
        "not skipped");
  }
  const Values after = runner_.value(first - variables.begin());
  if (!std::ranges::equal(std::as_bytes(std::span(before)), std::as_bytes(std::span(after)))) {
    throw VerificationError("a step that overflowed was counted as skipped, and yet changed " +
                            runner_.network().tensor(first->tensor).name);
  }
}

} // namespace bh::host
