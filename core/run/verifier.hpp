// All the checks of a cell, in the order in which they come.
#pragma once

#include "run/job.hpp"
#include "run/training.hpp"
#include "verify/audit.hpp"
#include "verify/step_check.hpp"

namespace bh::host {

/// Writes what it finds to `record`, and throws Wrong at a fault. Each check of a subject leaves it
/// to be restarted.
class Verifier {
public:
  Verifier(const Job& job, const OpenDevice& device, const Dataset& data, Progress& progress,
           Json& record);

  void check_before_timing(Subject& subject);
  /// That subject's steps, to be timed through this from a restart on.
  Stepper& audited_steps();
  /// It is this check that calls the cell verified.
  void check_after_timing();

  /// The plans for an epoch's last step and for evaluation.
  void check_before_training(Subject& learner, const TrainingSetup& setup);
  void check_after_training(Subject& learner, const TrainingSetup& setup);
  void check_after_divergence(Subject& subject);
  /// One of a plan's nodes, which is timed alone.
  void check_alone(const OpenBackend& backend, const CompiledPlan& plan, std::int32_t node);

private:
  void open_oracle(bool on_device);
  /// Runs a check, on the CPU if the device has no room for it, and records it and its time.
  void run(const char* stage, const std::function<void()>& check);
  void check_plan(Trainer& trainer, const BatchPlan& plan);
  void record();

  const Job& job_;
  const OpenDevice& device_;
  const Dataset& data_;
  Progress& progress_;
  Json& record_;
  std::optional<OpenDevice> cpu_;
  std::optional<Oracle> oracle_;
  Findings findings_;
  Subject* timed_ = nullptr;
  std::unique_ptr<Audit> audit_; // Null on a device without a checker.
  std::optional<StepChecker> steps_;
  std::map<std::string, double> seconds_;
};

} // namespace bh::host
