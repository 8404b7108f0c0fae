// The host's side of the protocol in messages.hpp.
#include "base/child.hpp"
#include "base/interruption.hpp"
#include "base/stopwatch.hpp"
#include "results/cell_record.hpp"
#include "sweep/job.hpp"

#include <bench_host/host_memory.hpp>

#include <fmt/format.h>

#include <thread>

namespace bh::host {
namespace {

/// The sum of the peaks of a process group's members, in bytes.
double peak_of_group(pid_t group) {
  double bytes = 0;
  std::error_code gone;
  for (const auto& process : std::filesystem::directory_iterator("/proc", gone)) {
    if (const int id = std::atoi(process.path().filename().c_str());
        id > 0 && getpgid(id) == group) {
      bytes += std::fmax(1024 * detail::kernel_figure(process.path() / "status", "VmHWM:"), 0);
    }
  }
  return bytes;
}

class ChildWorker final : public Worker {
public:
  ChildWorker(const Job& job, Progress& progress)
      : described_(describe_cell(job.cell)), progress_(progress),
        timeout_(job.cell.settings.timeout) {
    if (job.cell.settings.has_collective()) {
      Names launcher = job.launcher;
      launcher.insert(launcher.end(), {"-n", std::to_string(job.cell.settings.ranks)});
      child_.emplace(launcher, job.cell.plugins.at("collective"), job.cell.preload);
      launcher_ = launcher[0];
    } else {
      child_.emplace("job", job.cell.preload);
    }
    child_->channel().send(write_json(job));
  }

  Reply ask(const Request& request) override {
    constexpr double most_reserve = 2.0 * (1 << 30);
    request_time_ = silence_ = Stopwatch();
    stage_ = std::holds_alternative<RunRound>(request) ? "timing" : stage_;
    reserve_ = std::min(available_bytes() / 16, most_reserve);
    try {
      Reply reply = exchange(request);
      used_seconds_ += request_time_.seconds();
      if (auto* memory = std::get_if<Prepared>(&reply)) { // With any Python that it has started.
        memory->host_peak = std::max(memory->host_peak, peak_of_group(child_->id()));
      }
      return reply;
    } catch (const Error& error) {
      child_.reset();
      return Finished{ended(described_, failure_of(Error(reason(error.what()), error.status())))};
    }
  }

private:
  double available_bytes() const { return available_host_bytes(std::to_string(child_->id())); }

  std::string reason(const std::string& what) const {
    return fmt::format("{} {} at the stage \"{}\"",
                       launcher_.empty()      ? "the worker"
                       : stage_ == "starting" ? launcher_ + " or a rank"
                                              : "a rank",
                       what, stage_);
  }

  Reply exchange(const Request& request) {
    child_->channel().send(write_json(request));
    std::optional<Reply> reply = await_reply();
    const Finished* end = reply ? std::get_if<Finished>(&*reply) : nullptr;
    if (reply && end == nullptr) {
      return *reply;
    }
    if (!launcher_.empty() && end != nullptr && !end->result.ok()) {
      child_.reset(); // The other ranks are waiting for the one that failed.
      return *end;
    }
    stage_ = end == nullptr ? stage_ : "shutting down";
    for (; !child_->has_ended(); std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
      enforce_limits();
    }
    const std::string ending = child_->wait();
    if (end != nullptr && (ending.empty() || !end->result.ok())) {
      return *end;
    }
    const Failure failure{CellStatus::failed,
                          reason(ending.empty() ? "ended without a result" : ending)};
    return Finished{ended(end != nullptr ? end->result : described_, failure),
                    ending.starts_with("was killed")};
  }

  /// The time in which other cells run does not count towards the timeout.
  void enforce_limits() const {
    constexpr double most_silent_seconds = 3600;
    throw_if_interrupted();
    if (timeout_ && used_seconds_ + request_time_.seconds() > *timeout_) {
      throw Error(fmt::format("passed its timeout of {:g} s", *timeout_));
    }
    if (!timeout_ && silence_.seconds() > most_silent_seconds) {
      throw Error("made no progress for an hour (the setting \"timeout\" allows more)");
    }
    if (available_bytes() < reserve_) {
      throw Error("was stopped as it used up the host's memory", BH_OUT_OF_MEMORY);
    }
  }

  /// Empty if the worker has gone. What it started may outlive it, and keep its socket open.
  std::optional<Reply> await_reply() {
    constexpr int watch_ms = 50;
    for (;; enforce_limits()) {
      const bool gone = child_->has_ended();
      const bool news = child_->channel().has_news(watch_ms);
      if (!news && !gone) {
        continue;
      }
      const auto line = news ? child_->channel().receive() : std::nullopt;
      if (!line) {
        throw_if_interrupted(); // A batch system signals every process of a job.
        return std::nullopt;
      }
      silence_ = Stopwatch();
      WorkerMessage message;
      try {
        message = read_message<WorkerMessage>(*line);
      } catch (const JsonError&) {
        continue; // A launcher's own output shares the channel.
      }
      if (const auto* update = std::get_if<StageUpdate>(&message)) {
        stage_ = update->stage;
        progress_.update(stage_, update->done, update->total);
      } else if (const auto* note = std::get_if<std::string>(&message)) {
        progress_.note(*note);
      } else if (const auto* failure = std::get_if<Failure>(&message)) {
        return Finished{ended(described_, *failure)};
      } else {
        return std::get<Reply>(std::move(message));
      }
    }
  }

  CellResult described_;
  std::optional<Child> child_;
  std::string launcher_; // Empty without ranks.
  Progress& progress_;
  std::optional<double> timeout_;
  double used_seconds_ = 0; // In earlier requests.
  double reserve_ = 0;      // Bytes of host memory that it must leave free.
  Stopwatch request_time_;
  Stopwatch silence_;
  std::string stage_ = "starting";
};

} // namespace

std::unique_ptr<Worker> start_in_child(const Job& job, Progress& progress) {
  return std::make_unique<ChildWorker>(job, progress);
}

} // namespace bh::host
