// The host's side of the conversation with a worker, in lines of JSON: the job goes out, and then
// orders. Progress and notes come back, and an answer to each order.
#include "base/child.hpp"
#include "base/interruption.hpp"
#include "base/json.hpp"
#include "base/stopwatch.hpp"
#include "sweep/job.hpp"

#include <bench_host/host_memory.hpp>

#include <fmt/format.h>

#include <thread>

namespace bh::host {
namespace {

class ChildWorker final : public Worker {
public:
  ChildWorker(const Job& job, Progress& progress)
      : progress_(progress), timeout_(job.cell.settings.timeout) {
    if (job.cell.settings.has_collective()) {
      Names launcher = job.launcher;
      launcher.insert(launcher.end(), {"-n", std::to_string(job.cell.settings.ranks)});
      child_.emplace(launcher, job.cell.plugins.at("collective"));
      launcher_ = launcher[0];
    } else {
      child_.emplace("job");
    }
    child_->channel().send(encode_job(job));
  }

  Json ask(const Json& order) override {
    constexpr double most_reserve = 2.0 * (1 << 30);
    turn_ = silence_ = Stopwatch();
    stage_ = order["do"] == "round" ? "timing" : stage_;
    reserve_ = std::min(available_bytes() / 16, most_reserve);
    try {
      Json answer = converse(order);
      used_seconds_ += turn_.seconds();
      return answer;
    } catch (const Error& error) {
      child_.reset();
      return {{"record", outcome_of(Error(reason(error.what()), error.status()))}};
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

  Json converse(const Json& order) {
    child_->channel().send(to_line(order));
    Json answer = await_answer();
    if (answer.is_object() && !answer.contains("record")) {
      return answer;
    }
    if (!launcher_.empty() && answer.is_object() && answer["record"]["status"] != "ok") {
      child_.reset(); // The other ranks are waiting for the one that failed.
      return answer;
    }
    stage_ = answer.is_null() ? stage_ : "shutting down";
    for (; !child_->has_ended(); std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
      keep_watch();
    }
    const std::string ending = child_->wait();
    if (answer.is_null() || (!ending.empty() && answer["record"]["status"] == "ok")) {
      answer["killed"] = ending.starts_with("was killed");
      answer["record"]["status"] = "failed";
      answer["record"]["reason"] = reason(ending.empty() ? "ended without a result" : ending);
    }
    return answer;
  }

  /// The time that it waits for other cells' turns does not count.
  void keep_watch() const {
    constexpr double most_silent_seconds = 3600;
    throw_if_interrupted();
    if (timeout_ && used_seconds_ + turn_.seconds() > *timeout_) {
      throw Error(fmt::format("passed its timeout of {:g} s", *timeout_));
    }
    if (!timeout_ && silence_.seconds() > most_silent_seconds) {
      throw Error("made no progress for an hour (the setting \"timeout\" allows more)");
    }
    if (available_bytes() < reserve_) {
      throw Error("was stopped as it used up the host's memory", BH_OUT_OF_MEMORY);
    }
  }

  /// Null if the worker has gone. What it started may outlive it, and keep its socket open.
  Json await_answer() {
    constexpr int watch_ms = 50;
    for (;; keep_watch()) {
      const bool ended = child_->has_ended();
      const bool news = child_->channel().has_news(watch_ms);
      if (!news && !ended) {
        continue;
      }
      const auto line = news ? child_->channel().receive() : std::nullopt;
      if (!line) {
        throw_if_interrupted(); // A batch system signals every process of a job.
        return nullptr;
      }
      silence_ = Stopwatch();
      const Json message = Json::parse(*line, nullptr, false);
      if (message.contains("stage")) {
        stage_ = message["stage"];
        progress_.update(stage_, message["done"], message["total"]);
      } else if (message.contains("note")) {
        progress_.note(message["note"]);
      } else if (message.contains("answer")) {
        return message["answer"];
      }
    }
  }

  std::optional<Child> child_;
  std::string launcher_; // Empty without ranks.
  Progress& progress_;
  std::optional<double> timeout_;
  double used_seconds_ = 0; // In earlier turns.
  double reserve_ = 0;      // Bytes of host memory that it must leave free.
  Stopwatch turn_;
  Stopwatch silence_;
  std::string stage_ = "starting";
};

} // namespace

std::unique_ptr<Worker> start_in_child(const Job& job, Progress& progress) {
  return std::make_unique<ChildWorker>(job, progress);
}

} // namespace bh::host
