#pragma once

#include "base/progress.hpp"
#include "measure/samples.hpp"
#include "scenario/settings.hpp"
#include "step/stepper.hpp"

namespace bh::host {

struct Timing {
  Samples samples;
  std::vector<double> enqueue_ms; ///< For each round.
  std::int64_t steps_per_sample = 1;
  std::int64_t steps = 0;
  std::int64_t warmup_steps = 0; ///< All that were not timed.
  double loss = 0;               ///< Mean over the last sample.
  bh_step_state state{};
  /// Of each step from the first on, while they ran one to a sample. At most 100.
  std::vector<double> first_losses;
};

/// Whether a cell needs another round.
enum class SamplingState : std::uint8_t {
  must,
  may, ///< Unless it and the cells that are interleaved with it have settled.
  done
};

/// Times a cell in short rounds, between which other cells may use the device.
class Sampler {
public:
  /// Warms up until the loss scale and the step's time have settled.
  Sampler(Stepper& stepper, const Measure& measure, Progress& progress);

  void run_round();
  SamplingState sampling_state() const;
  const Timing& timing() const { return timing_; }

private:
  double warm_up();
  Burst run_burst(std::int64_t lead_in, const std::vector<std::int64_t>& counts);
  std::vector<std::int64_t> next_counts() const;

  Stepper& stepper_;
  Measure measure_;
  Timing timing_;
  std::int64_t lead_in_ = 0;
  std::int64_t samples_per_round_ = 1;
  double total_ms_ = 0;
};

} // namespace bh::host
