#include "step/training.hpp"

#include "base/stopwatch.hpp"

#include <fmt/format.h>

#include <numbers>
#include <set>

namespace bh::host {
namespace {

constexpr double ms_between_looks = 100;
constexpr std::size_t curve_points = 10; // In an epoch.

Score score_of(const Network& network, const bh_step_state& state, std::int64_t samples) {
  const auto labels = static_cast<double>(samples * network.labels_per_sample());
  return {state.loss_sum / static_cast<double>(samples),
          labels > 0 ? std::optional(static_cast<double>(state.correct) / labels) : std::nullopt};
}

/// It reads the state only now and then, since each read leaves the device idle.
void run_epoch(StepRunner& runner, const std::vector<Batches>& steps, const std::string& stage,
               Progress& progress, Epoch& epoch) {
  const std::size_t stretch = (steps.size() + curve_points - 1) / curve_points;
  bh_step_state marked = runner.with_totals(runner.read_state());
  double total_ms = 0;
  for (std::size_t next = 0; next < steps.size();) {
    progress.update(stage, static_cast<double>(next), static_cast<double>(steps.size()));
    const double affordable =
        next == 0 ? 0 : ms_between_looks * static_cast<double>(next) / total_ms;
    const std::size_t mark = std::min((next / stretch + 1) * stretch, steps.size());
    const std::size_t end = std::min(next + 1 + static_cast<std::size_t>(affordable), mark);
    total_ms += runner.run_steps(std::span(steps).subspan(next, end - next));
    next = end;
    const bh_step_state state = runner.with_totals(runner.read_state());
    require_progress(state);
    if (next == mark) {
      epoch.curve.push_back(
          {static_cast<double>(next) / static_cast<double>(steps.size()),
           (state.loss_sum - marked.loss_sum) / static_cast<double>(state.cursor - marked.cursor),
           state.loss_scale});
      marked = state;
    }
  }
  epoch.train_seconds = total_ms / 1000;
}

/// A skipped step protects the weights, but the running statistics have moved by then.
void require_finite_statistics(StepRunner& runner) {
  const Network& network = runner.network();
  for (std::size_t i = 0; i < network.variables.size(); ++i) {
    if (network.variables[i].is_statistic()) {
      require_finite(runner.value(i), network.tensor(network.variables[i].tensor).name);
    }
  }
}

Score evaluate(StepRunner& runner, const Batches& batches) {
  const bh_step_state training = runner.read_state();
  runner.edit_state([](bh_step_state& state) { state = {}; });
  runner.evaluate(batches);
  const Score score =
      score_of(runner.network(), runner.read_state(), runner.sample_count(Mode::evaluation));
  runner.edit_state([&](bh_step_state& state) { state = training; });
  return score;
}

} // namespace

Batches batches_over(std::int64_t samples, std::int64_t batch) {
  Batches batches(samples / batch, batch);
  if (samples % batch != 0) {
    batches.push_back(samples % batch);
  }
  return batches;
}

std::vector<Batches> steps_of_epoch(const StepRunner& runner) {
  const Workload& workload = runner.workload();
  const std::int64_t samples = runner.sample_count(Mode::step);
  const std::int64_t last = last_batch_size(
      samples, workload.input.n, [&](std::int64_t batch) { return workload.forward(batch); });
  Batches batches = batches_over(samples - last, workload.input.n);
  batches.push_back(last);
  std::vector<Batches> steps;
  for (const std::int64_t batch : batches) {
    if (steps.empty() || std::ssize(steps.back()) == workload.accumulate_steps) {
      steps.emplace_back();
    }
    steps.back().push_back(batch);
  }
  return steps;
}

std::set<std::int64_t> test_batch_sizes(const StepRunner& runner, const TrainingSetup& setup) {
  const Batches test = batches_over(runner.sample_count(Mode::evaluation), setup.eval_batch);
  return {test.front(), test.back()};
}

void prepare_training(Trainer& trainer, const TrainingSetup& setup) {
  const Batches last = steps_of_epoch(trainer).back();
  for (const std::int64_t batch : std::set{last.front(), last.back()}) {
    trainer.prepare(batch, Mode::step, parts_of(last, batch));
  }
  for (const std::int64_t batch : test_batch_sizes(trainer, setup)) {
    trainer.prepare(batch, Mode::evaluation);
  }
}

void train(StepRunner& runner, const TrainingSetup& setup, Progress& progress,
           const std::function<void(const Epoch&)>& on_epoch) {
  const std::vector<Batches> steps = steps_of_epoch(runner);
  const Batches test = batches_over(runner.sample_count(Mode::evaluation), setup.eval_batch);
  const Recipe& recipe = runner.recipe();
  runner.restart();
  const double initialising_seconds = setup.initialise ? setup.initialise(runner) : 0;
  for (std::int64_t index = 0; index < setup.epochs; ++index) {
    const double angle =
        std::numbers::pi * static_cast<double>(index) / static_cast<double>(setup.epochs);
    Epoch epoch;
    epoch.steps = std::ssize(steps);
    epoch.test_batches = std::ssize(test);
    runner.edit_state([&](bh_step_state& state) {
      state.loss_sum = 0;
      state.correct = 0;
      state.learning_rate =
          recipe.learning_rate * (setup.cosine && recipe.plain ? (1 + std::cos(angle)) / 2 : 1);
      epoch.learning_rate = recipe.rate_of(recipe.groups.at(0), state);
    });
    run_epoch(runner, steps, fmt::format("epoch {}/{}", index + 1, setup.epochs), progress, epoch);
    epoch.train_seconds += index == 0 ? initialising_seconds : 0;
    const bh_step_state state = runner.with_totals(runner.read_state());
    epoch.train =
        score_of(runner.network(), state, runner.sample_count(Mode::step) * runner.comm().size());
    epoch.loss_scale = state.loss_scale;
    epoch.skipped_steps = state.skipped;
    require_finite_statistics(runner);
    const Stopwatch testing;
    epoch.test = evaluate(runner, test);
    if (setup.times_final_test && index + 1 == setup.epochs) {
      epoch.train_seconds += runner.comm().largest(testing.seconds());
    }
    if (!std::isfinite(epoch.train.loss) && !std::isfinite(epoch.test.loss)) {
      throw Diverged("training diverged: the loss is not finite. Try a lower learning rate");
    }
    on_epoch(epoch);
  }
}

} // namespace bh::host
