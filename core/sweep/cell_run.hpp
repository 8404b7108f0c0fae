#pragma once

#include "base/stopwatch.hpp"
#include "loader/open_monitor.hpp"
#include "step/framework.hpp"
#include "sweep/job.hpp"
#include "verify/op_audit.hpp"
#include "verify/verifier.hpp"

namespace bh::host {

/// One cell from start to end, with a method for each Request. It writes each figure to `result` as
/// soon as it has it.
class CellRun {
public:
  CellRun(const Job& job, const Communicator& comm, Progress& progress, CellResult& result);

  Prepared prepare();
  RoundDone run_round(std::int64_t own_processes);
  void finish(const std::optional<Ceilings>& known_ceilings);
  /// After any of those threw Diverged. Throws VerificationError if the backend caused that.
  void look_for_fault();
  /// Records what the checks have found. Call it however the cell ends.
  void record_checks();

private:
  /// Replaces any earlier one.
  StepRunner& make_runner(std::int64_t seed);
  StepRunner& runner() {
    return framework_ ? static_cast<StepRunner&>(*framework_) : trainer_.value();
  }
  Prepared start_sampling(Stepper& timed, const bh_memory_use& memory);
  /// Returns what is to be timed.
  Stepper& prepare_op();
  void finish_op();
  InputWait input_wait() const;
  void measure();
  void record_rounds();
  /// The device's readings, and whether other processes used it.
  void record_conditions();
  void measure_power();
  void run_training();
  void explain();
  void run_conv_layers();
  void record_launches();
  const Ceilings& ceilings();

  const Job& job_;
  const Settings& settings_;
  const Communicator& comm_;
  Progress& progress_;
  CellResult& result_;
  Stopwatch age_;
  OpenDevice device_;
  std::optional<OpenMonitor> monitor_;
  Dataset data_;
  std::optional<OpenBackend> backend_; // With the next two, or else the framework.
  std::optional<Executor> executor_;
  std::optional<Trainer> trainer_;
  std::optional<Framework> framework_;
  std::optional<Verifier> verifier_;
  std::optional<OpRunner> op_; // With the backend and the next four, where an op is timed alone.
  std::int64_t op_count_ = 1;
  std::optional<OpenDevice> oracle_cpu_;
  std::optional<Oracle> op_oracle_;
  std::optional<OpAudit> op_audit_;
  std::optional<Sampler> sampler_;
  std::vector<bh_reading> readings_;
  InputWait timed_wait_;
  std::uint64_t checking_bytes_ = 0; // What verification holds on the device meanwhile.
  std::int64_t other_processes_ = 0; // Other processes on the device.
  std::optional<Ceilings> ceilings_;
};

} // namespace bh::host
