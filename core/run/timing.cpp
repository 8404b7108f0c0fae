#include "run/timing.hpp"

#include <chrono>

namespace bh::host {
namespace {

constexpr double least_warmup_ms = 200;
constexpr std::int64_t settled_after = 2; // Updates in a row.
constexpr std::int64_t most_extra_warmup = 200;
constexpr double sample_ms = 20;
constexpr std::size_t least_samples = 3;
constexpr std::size_t most_samples = 100;
constexpr std::int64_t most_latencies = 1000;

double run_steps(Trainer& trainer, std::int64_t count) {
  return trainer.executor().backend().device().time_ms([&] {
    for (std::int64_t i = 0; i < count; ++i) {
      trainer.step(trainer.full_step());
    }
  });
}

/// Returns the last step's time.
double warm_up(Trainer& trainer, std::int64_t least_steps, Timing& timing) {
  double total_ms = 0;
  double ms = 0;
  std::int64_t clean = 0;
  while (
      timing.warmup_steps < least_steps + most_extra_warmup &&
      (timing.warmup_steps < least_steps || clean < settled_after || total_ms < least_warmup_ms)) {
    ms = run_steps(trainer, 1);
    total_ms += ms;
    ++timing.warmup_steps;
    const std::uint64_t skipped = timing.state.skipped;
    timing.state = trainer.checked_state();
    clean = timing.state.skipped == skipped ? clean + 1 : 0;
  }
  return ms;
}

} // namespace

double Timing::median() const {
  std::vector<double> kept;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    if (every_sample_skips() || !std::ranges::binary_search(skipping_samples, i)) {
      kept.push_back(samples[i]);
    }
  }
  std::ranges::sort(kept);
  return (kept[(kept.size() - 1) / 2] + kept[kept.size() / 2]) / 2;
}

Timing time_steps(Trainer& trainer, const Measure& measure, Progress& progress) {
  Executor& executor = trainer.executor();
  const OpenDevice& device = executor.backend().device();
  Timing timing;
  progress.update("warming up", 0, 0);
  device.take_memory_use();
  const double step_ms = warm_up(trainer, measure.warmup, timing);

  const bool counted = measure.steps != 0;
  const double most_per_sample =
      counted ? std::ceil(static_cast<double>(measure.steps) / 10) : 1000;
  timing.steps_per_sample = std::lround(std::clamp(sample_ms / step_ms, 1.0, most_per_sample));
  double total_ms = 0;
  double loss = 0;
  for (double done = 0; done < 1;) {
    progress.update("timing", done, 1);
    const std::int64_t count = counted
                                   ? std::min(timing.steps_per_sample, measure.steps - timing.steps)
                                   : timing.steps_per_sample;
    const bh_step_state before = timing.state;
    const double ms = run_steps(trainer, count);
    timing.state = trainer.checked_state();
    if (timing.state.skipped != before.skipped) {
      timing.skipping_samples.push_back(timing.samples.size());
    }
    timing.samples.push_back(ms / static_cast<double>(count));
    loss = (timing.state.loss_sum - before.loss_sum) /
           static_cast<double>(timing.state.cursor - before.cursor);
    timing.steps += count;
    total_ms += ms;
    const auto samples = static_cast<double>(timing.samples.size());
    done = counted ? static_cast<double>(timing.steps) / static_cast<double>(measure.steps)
                   : std::min(std::max(total_ms / 1000 / measure.max_time, samples / most_samples),
                              samples / least_samples);
  }
  timing.peak_bytes = device.take_memory_use().peak - executor.dataset_bytes();
  const BatchPlan& plan = executor.full_plan();
  if (plan.network.loss >= 0) {
    timing.loss = loss;
  }
  timing.finite =
      std::ranges::all_of(timing.loss ? Values{loss} : executor.read(plan, plan.network.output),
                          [](double x) { return std::isfinite(x); });
  return timing;
}

std::vector<double> time_latencies(Trainer& trainer, const Measure& measure, Progress& progress) {
  progress.update("timing single steps", 0, 0);
  std::vector<double> latencies;
  double total_ms = 0;
  const auto wants_more = [&] {
    return measure.steps != 0
               ? std::ssize(latencies) < measure.steps
               : std::ssize(latencies) < most_latencies &&
                     (latencies.size() < least_samples || total_ms < 1000 * measure.max_time);
  };
  while (wants_more()) {
    const auto begin = std::chrono::steady_clock::now();
    trainer.step(trainer.full_step());
    trainer.executor().device().synchronize();
    const std::chrono::duration<double, std::milli> spent =
        std::chrono::steady_clock::now() - begin;
    total_ms += latencies.emplace_back(spent.count());
  }
  return latencies;
}

double percentile(std::vector<double> values, double percent) {
  std::ranges::sort(values);
  const double rank = std::ceil(percent * static_cast<double>(values.size()) / 100);
  return values.at(std::max<std::size_t>(static_cast<std::size_t>(rank), 1) - 1);
}

} // namespace bh::host
