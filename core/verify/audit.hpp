// Checks the timed steps by the evidence that they logged. docs/verification.md has the rules.
#pragma once

#include "step/trainer.hpp"

namespace bh::host {

/// Wraps a runner while it is timed, starting from a restart.
class Audit : public Stepper {
public:
  /// Call at once after steps that the runner has run outside a burst.
  virtual void note_steps(std::uint64_t /*count*/) {}
  /// Call after the last timed step, while the runner still has those weights.
  virtual void close() {}
  /// Throws VerificationError, or leaves the runner to be restarted. `load_probe` gives it weights
  /// and a loss scale at which faults show in its results.
  virtual void check(const std::function<void()>& load_probe) = 0;
};

/// The trainer must keep evidence.
std::unique_ptr<Audit> audit_evidence(Trainer& trainer);
/// For a runner that keeps its own time, and shows only its loss.
std::unique_ptr<Audit> audit_framework(StepRunner& runner);

} // namespace bh::host
