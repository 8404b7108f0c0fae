// What the host asks of a worker.
#pragma once

#include "base/progress.hpp"
#include "loader/communicator.hpp"
#include "step/tool_plugins.hpp"
#include "sweep/messages.hpp"

#include <memory>

namespace bh {
class Channel;
}

namespace bh::host {

struct Job {
  Cell cell;
  std::int32_t device_index = 0;
  ToolPlugins tools = {};
  Names prediction = {}; ///< Input files and an output file: only run the model on them.
  /// For ranks: the GPUs that --device names, and the command that starts them, without its "-n".
  std::vector<std::int32_t> gpus = {};
  Names launcher = {};
  std::string weights_stem = {}; ///< For save_weights.
  BH_FIELDS(cell, device_index, tools, prediction, gpus, launcher, weights_stem)
};

/// A job under way. It handles one request at a time, and leaves the device idle in between.
class Worker {
public:
  virtual ~Worker() = default;

  virtual Reply ask(const Request& request) = 0;
};

/// In this process, which is a rank of `comm` if that is given.
std::unique_ptr<Worker> start_here(const Job& job, Progress& progress,
                                   const Communicator* comm = nullptr);
/// In a process of its own, or one for each rank.
std::unique_ptr<Worker> start_in_child(const Job& job, Progress& progress);
/// The children's side of that.
void serve_job(Channel& channel);
void serve_rank(const std::string& collective);

Failure failure_of(const Error& error);
/// With the status and the reason of `failure`.
CellResult ended(CellResult result, const Failure& failure);

} // namespace bh::host
