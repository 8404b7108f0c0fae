// What the host and a worker send each other, one line of JSON each: first the Job, and then
// requests. Each gets one reply, after any number of progress messages.
#pragma once

#include "measure/timing.hpp"
#include "results/cell_result.hpp"

namespace bh::host {

struct Prepare {};

struct RunRound {
  std::int64_t own_processes = 1; ///< How many of the processes on its device belong to this run.
  BH_FIELDS(own_processes)
};

struct Finish {
  std::optional<Ceilings> ceilings; ///< Set if an earlier cell has measured them.
  BH_FIELDS(ceilings)
};

using Request = std::variant<Prepare, RunRound, Finish>;

/// The memory that the worker holds and has needed, in bytes.
struct Prepared {
  double device_held = 0, device_peak = 0, device_total = 0, host_peak = 0;
  BH_FIELDS(device_held, device_peak, device_total, host_peak)
};

struct RoundDone {
  double ms = NAN; ///< NaN if every sample skipped an update.
  SamplingState sampling_state = SamplingState::must;
  BH_FIELDS(ms, sampling_state)
};

/// Ends the job. It answers Finish, or any request at which the cell fails.
struct Finished {
  CellResult result;   ///< With all that was measured before any failure.
  bool killed = false; ///< By a signal that the system may have sent for lack of memory.
  BH_FIELDS(result, killed)
};

using Reply = std::variant<Prepared, RoundDone, Finished>;

struct StageUpdate {
  std::string stage;
  double done = 0, total = 0;
  BH_FIELDS(stage, done, total)
};

/// Why a cell ended. A rank that has no CellResult to report sends this instead.
struct Failure {
  CellStatus status = CellStatus::failed;
  std::string reason;
  BH_FIELDS(status, reason)
};

/// A string is a note for the user.
using WorkerMessage = std::variant<Reply, Failure, StageUpdate, std::string>;

} // namespace bh::host
