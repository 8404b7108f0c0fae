#pragma once

#include "run/progress.hpp"
#include "run/trainer.hpp"

namespace bh::host {

struct Timing {
  std::vector<double> samples;               ///< Milliseconds per step.
  std::vector<std::size_t> skipping_samples; ///< Those that hold a skipped update.
  std::int64_t steps_per_sample = 1;
  std::int64_t steps = 0;
  std::int64_t warmup_steps = 0;
  std::optional<double> loss; ///< Mean over the last sample.
  bool finite = true;         ///< The loss or, where there is none, the output.
  bh_step_state state{};
  std::uint64_t peak_bytes = 0;

  bool every_sample_skips() const { return skipping_samples.size() == samples.size(); }
  /// Of the samples that did all their work, if there are any.
  double median() const;
};

/// Warms up until the loss scale has settled, then times whole steps.
Timing time_steps(Trainer& trainer, const Measure& measure, Progress& progress);

/// Milliseconds on the host's clock from enqueueing one step on an idle device to seeing it done.
std::vector<double> time_latencies(Trainer& trainer, const Measure& measure, Progress& progress);

/// The least of `values` that `percent` of them do not exceed.
double percentile(std::vector<double> values, double percent);

} // namespace bh::host
