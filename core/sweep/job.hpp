// What the host asks of a worker.
#pragma once

#include "base/progress.hpp"
#include "loader/communicator.hpp"
#include "step/tool_plugins.hpp"

#include <memory>

namespace bh {
class Channel;
}

namespace bh::host {

struct Job {
  Cell cell;
  std::int32_t device_index = 0;
  ToolPlugins tools = {};
  Names prediction = {}; ///< An input and an output file: run the model on one, and nothing else.
  /// For ranks: the GPUs that --device names, and the command that starts them, without its "-n".
  std::vector<std::int32_t> gpus = {};
  Names launcher = {};
};

/// As one line, for a worker.
std::string encode_job(const Job& job);
Job decode_job(const std::string& line);

/// A job under way. It does one order at a time, and leaves the device idle in between.
///
///   {"do": "prepare"}                     answers with "memory": what it holds and has needed
///   {"do": "round", "company": N}         with "ms" and "appetite". N of ours share its device
///   {"do": "finish", "ceilings": {...}}   with "record". Ceilings are given if they are known
///
/// Any answer may instead be the "record", which ends the job. It has at least `status` and
/// `reason`, and all that was measured before any failure.
class Worker {
public:
  virtual ~Worker() = default;

  virtual Json ask(const Json& order) = 0;
};

std::unique_ptr<Worker> start_here(const Job& job, Progress& progress);
std::unique_ptr<Worker> start_as_rank(const Job& job, const Communicator& comm, Progress& progress);
/// In a process of its own, or one for each rank. An answer also has "killed" if the system may
/// have ended it for memory.
std::unique_ptr<Worker> start_in_child(const Job& job, Progress& progress);
/// The children's side of that.
void serve_job(Channel& channel);
void serve_rank(const std::string& collective);

/// The `status` and `reason` of a cell that `error` ended.
Json outcome_of(const Error& error);

} // namespace bh::host
