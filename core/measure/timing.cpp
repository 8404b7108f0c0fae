#include "measure/timing.hpp"

#include "base/summary.hpp"

#include <algorithm>
#include <cmath>

namespace bh::host {
namespace {

constexpr double warmup_window_ms = 100;
constexpr double steady_ratio = 0.98;     // Of one window's time to that of the one before.
constexpr std::int64_t settled_after = 2; // Updates in a row.
constexpr std::int64_t most_window_steps = 100;
constexpr std::int64_t most_skips = 200;
constexpr double longest_round_ms = 100;
constexpr double longest_sample_ms = 20;
constexpr std::size_t least_rounds = 3;
constexpr std::size_t most_rounds = 200;
constexpr std::int64_t counted_rounds = 10;
constexpr std::int64_t most_counted_samples = 50; // In a round.
constexpr std::size_t most_first_losses = 100;

std::int64_t steps_in(double ms, double step_ms) {
  return std::lround(std::clamp(ms / step_ms, 1.0, 1000.0));
}

double mean_loss(const bh_step_state& before, const bh_step_state& after) {
  return (after.loss_sum - before.loss_sum) / static_cast<double>(after.cursor - before.cursor);
}

} // namespace

Sampler::Sampler(Stepper& stepper, const Measure& measure, Progress& progress)
    : stepper_(stepper), measure_(measure) {
  progress.update("warming up", 0, 0);
  const double step_ms = warm_up();
  const double round_ms = std::clamp(1000 * measure.max_time / 20, 10.0, longest_round_ms);
  timing_.steps_per_sample = steps_in(std::min(longest_sample_ms, round_ms / 2), step_ms);
  samples_per_round_ = std::min<std::int64_t>(
      steps_in(round_ms, static_cast<double>(timing_.steps_per_sample) * step_ms), 5);
  // After another cell's round, caches are cold and the queue is empty. Only short steps notice.
  lead_in_ = step_ms < longest_round_ms ? steps_in(round_ms / 10, step_ms) : 0;
}

Burst Sampler::run_burst(std::int64_t lead_in, const std::vector<std::int64_t>& counts) {
  Burst burst = stepper_.run_burst(lead_in, counts);
  std::vector<double>& losses = timing_.first_losses;
  if (lead_in == 0 && std::ssize(losses) == timing_.warmup_steps + timing_.steps) {
    for (std::size_t i = 0;
         i < counts.size() && counts[i] == 1 && losses.size() < most_first_losses; ++i) {
      losses.push_back(mean_loss(burst.states[i], burst.states[i + 1]));
    }
  }
  return burst;
}

/// Returns a step's time, with what it takes outside the measured time.
double Sampler::warm_up() {
  std::vector<double> window;
  double window_ms = 0;
  double all_ms = 0;
  double earlier = HUGE_VAL;
  bool steady = false;
  for (std::int64_t clean = 0;;) {
    const Burst burst = run_burst(0, {1});
    timing_.state = burst.states[1];
    ++timing_.warmup_steps;
    clean = burst.states[0].skipped == burst.states[1].skipped ? clean + 1 : 0;
    window_ms += window.emplace_back(burst.ms[0] + burst.untimed_ms);
    all_ms += window.back();
    if (window_ms >= warmup_window_ms || std::ssize(window) == most_window_steps) {
      steady = median(window) >= steady_ratio * earlier || all_ms > 1000 * measure_.max_time;
      earlier = median(window);
      window.clear();
      window_ms = 0;
    }
    if (steady && timing_.warmup_steps >= measure_.warmup &&
        (clean >= settled_after || timing_.state.skipped >= most_skips)) {
      return earlier;
    }
  }
}

std::vector<std::int64_t> Sampler::next_counts() const {
  std::vector<std::int64_t> counts(samples_per_round_, timing_.steps_per_sample);
  if (measure_.steps != 0) {
    const std::int64_t rounds = std::min(measure_.steps, counted_rounds);
    const std::int64_t steps =
        measure_.steps * (std::ssize(timing_.samples.per_round) + 1) / rounds - timing_.steps;
    const std::int64_t parts =
        std::clamp<std::int64_t>(steps / timing_.steps_per_sample, 1, most_counted_samples);
    counts.assign(parts, steps / parts);
    counts.back() += steps % parts;
  }
  return counts;
}

void Sampler::run_round() {
  const std::vector<std::int64_t> counts = next_counts();
  const Burst burst = run_burst(lead_in_, counts);
  Samples& samples = timing_.samples;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    if (burst.states[i + 1].skipped != burst.states[i].skipped) {
      samples.skipping.insert(samples.ms.size());
    }
    samples.ms.push_back(burst.ms[i] / static_cast<double>(counts[i]));
    timing_.steps += counts[i];
    total_ms_ += burst.ms[i] + burst.untimed_ms * static_cast<double>(counts[i]);
  }
  samples.per_round.push_back(counts.size());
  timing_.enqueue_ms.push_back(burst.enqueue_ms);
  timing_.warmup_steps += lead_in_;
  timing_.state = burst.states.back();
  timing_.loss = mean_loss(burst.states[counts.size() - 1], timing_.state);
}

SamplingState Sampler::sampling_state() const {
  if (measure_.steps != 0) {
    return timing_.steps < measure_.steps ? SamplingState::must : SamplingState::done;
  }
  const std::size_t rounds = timing_.samples.per_round.size();
  const std::size_t valid = timing_.samples.valid_rounds().size();
  return valid < least_rounds && rounds < 2 * least_rounds              ? SamplingState::must
         : rounds < most_rounds && total_ms_ < 1000 * measure_.max_time ? SamplingState::may
                                                                        : SamplingState::done;
}

} // namespace bh::host
