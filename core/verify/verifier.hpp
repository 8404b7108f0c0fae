// All the checks of a cell, in the order in which they come.
#pragma once

#include "base/progress.hpp"
#include "step/tool_plugins.hpp"
#include "step/training.hpp"
#include "verify/audit.hpp"
#include "verify/step_check.hpp"

namespace bh::host {

struct Verification {
  Findings findings;
  std::string oracle_device;
  std::map<std::string, double> stage_seconds;
  bool complete = false; ///< The timed steps have been checked.

  bool verified() const { return complete && findings.inconclusive.empty(); }
};

/// Throws VerificationError at a fault. The runner must be restarted after each check.
class Verifier {
public:
  Verifier(const Cell& cell, const ToolPlugins& tools, const OpenDevice& device,
           const Dataset& data, Progress& progress)
      : cell_(cell), tools_(tools), device_(device), data_(data), progress_(progress) {}

  /// What the checks have found so far, a failed one included.
  const Verification& result() const { return result_; }

  void check_before_timing(StepRunner& runner);
  /// Wraps that runner for timing. Restart the runner first.
  Stepper& audited_steps();
  /// Call at once after steps that were timed without that wrapper.
  void note_steps(std::uint64_t count);
  /// Only this check makes the cell verified.
  void check_after_timing();

  /// The plans for an epoch's last step and for evaluation.
  void check_before_training(StepRunner& trained, const TrainingSetup& setup);
  void check_after_training(StepRunner& trained, const TrainingSetup& setup);
  void check_after_divergence(StepRunner& runner);
  /// One of a plan's nodes, which is timed alone.
  void check_alone(const OpenBackend& backend, const CompiledPlan& plan, std::int32_t node);

private:
  void open_oracle(bool on_device);
  /// Runs a check, on the CPU if the device has no room for it, and records it and its time.
  void run(const char* stage, const std::function<void()>& check);
  void check_plan(Trainer& trainer, const BatchPlan& plan);

  const Cell& cell_;
  const ToolPlugins& tools_;
  const OpenDevice& device_;
  const Dataset& data_;
  Progress& progress_;
  std::optional<OpenDevice> cpu_;
  std::optional<Oracle> oracle_;
  Verification result_;
  StepRunner* timed_ = nullptr;
  std::unique_ptr<Audit> audit_; // Null on a device without a checker.
  std::optional<StepChecker> steps_;
};

} // namespace bh::host
