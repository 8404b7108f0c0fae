// Holds the steps that were timed to the evidence that they left. docs/method.md has the rules.
#pragma once

#include "step/trainer.hpp"

namespace bh::host {

/// Stands between a runner and whoever times it, from a restart on.
class Audit : public Stepper {
public:
  /// Once the runner has run all that is timed, while it still has those weights.
  virtual void close() {}
  /// Throws VerificationError, or leaves the runner to be restarted. `load_probe` gives it weights
  /// and a loss scale at which its results tell much.
  virtual void check(const std::function<void()>& load_probe) = 0;
};

/// The trainer must keep evidence.
std::unique_ptr<Audit> audit_evidence(Trainer& trainer);
/// For a runner that keeps its own time, and shows only its loss.
std::unique_ptr<Audit> audit_framework(StepRunner& runner);

} // namespace bh::host
