#pragma once

#include <bench_host/abi.h>

#include <cstdint>
#include <vector>

namespace bh::host {

/// Batches of steps that ran with no pause between them.
struct Burst {
  std::vector<double> ms;            ///< The device's time for each batch of steps.
  std::vector<bh_step_state> states; ///< Before the first, and after each.
  double enqueue_ms = 0;             ///< The host's time to enqueue one step.
  double untimed_ms = 0;             ///< What one step takes beside the time that is measured.
};

/// Whatever can run and time a cell's steps.
class Stepper {
public:
  virtual ~Stepper() = default;

  /// Runs `lead_in` steps untimed, and then times each of `counts`. Waits for them.
  virtual Burst run_burst(std::int64_t lead_in, const std::vector<std::int64_t>& counts) = 0;
};

} // namespace bh::host
