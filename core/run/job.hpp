// What the host asks of a worker.
#pragma once

#include "run/helpers.hpp"
#include "run/progress.hpp"

namespace bh::host {

class Channel;

struct Job {
  bool oracle_only = false; ///< Compute the cell's oracle, and nothing else.
  Cell cell;
  std::int32_t device_index = 0;
  std::string oracle_file = {};
  Helpers helpers = {};
};

/// The `status` and `reason` of a cell that `error` ended.
Json outcome_of(const Error& error);

/// Runs the job here. Returns what it adds to the cell's record in the results: at least `status`
/// and `reason`, and all that was measured before any failure.
Json run_job(const Job& job, Progress& progress);

/// The same, in a process of its own.
Json run_job_in_worker(const Job& job, Progress& progress);

/// The worker's side of that.
void serve_job(Channel& channel);

} // namespace bh::host
