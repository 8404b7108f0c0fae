#pragma once

#include "run/trainer.hpp"
#include "verify/compare.hpp"
#include "verify/oracle.hpp"

namespace bh::host {

struct StepFindings {
  Finding loss;
  Finding gradient;
  Finding statistics;
  Finding update; ///< Its error is a multiple of what rounding explains.

  /// The earliest in the step that failed, or null.
  const Finding* fault() const;
};

/// Runs the very step that is timed, twice in a row. Loss, gradients and running statistics are
/// held to the oracle, and the new weights to the optimizer's rule.
StepFindings check_steps(Trainer& trainer, const Oracle& oracle);

} // namespace bh::host
