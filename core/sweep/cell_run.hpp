#pragma once

#include "base/stopwatch.hpp"
#include "loader/open_monitor.hpp"
#include "step/workload.hpp"
#include "sweep/job.hpp"

namespace bh::host {

/// One cell from start to end, with a method for each Request. It writes each figure to `result` as
/// soon as it has it. This class holds what all kinds of cell share: the device, its monitor, the
/// backend, the timed rounds and the ceilings.
class CellRun {
public:
  CellRun(const Job& job, const Communicator& comm, Progress& progress, CellResult& result);
  virtual ~CellRun() = default;

  virtual Prepared prepare() = 0;
  virtual RoundDone run_round(std::int64_t own_processes);
  void finish(const std::optional<Ceilings>& known_ceilings);
  /// After any of those threw Diverged. Throws VerificationError if the backend caused that.
  virtual void look_for_fault() {}
  /// Records what the checks have found. Call it however the cell ends.
  virtual void record_checks() = 0;

protected:
  /// All that follows the last round.
  virtual void conclude() = 0;

  void open_backend();
  /// Warms `timed` up for the rounds.
  Prepared start_sampling(Stepper& timed, const bh_memory_use& memory);
  /// The device's readings in the rounds, and whether other processes used it.
  void record_conditions();
  /// Measures them, unless an earlier cell has, and records them.
  const Ceilings& ceilings(const Workload& workload);

  const Job& job_;
  const Settings& settings_;
  const Communicator& comm_;
  Progress& progress_;
  CellResult& result_;
  Stopwatch age_;
  OpenDevice device_;
  std::optional<OpenMonitor> monitor_;
  std::optional<OpenBackend> backend_; // Unless a framework owns the step.
  std::optional<Sampler> sampler_;

private:
  std::vector<bh_reading> readings_;
  std::int64_t other_processes_ = 0; // On the device.
  std::optional<Ceilings> ceilings_;
};

} // namespace bh::host
