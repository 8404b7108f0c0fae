// The conversation with a worker, in lines of JSON: the job goes out, and then orders. Progress
// and notes come back, and an answer to each order.
#include "input/yaml.hpp"
#include "loader/child.hpp"
#include "results/json.hpp"
#include "run/interruption.hpp"
#include "run/job.hpp"
#include "run/stopwatch.hpp"

#include <fmt/format.h>
#include <malloc.h>

#include <thread>

namespace bh::host {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Helpers, cpu, reference, profiler, monitor, library,
                                   library_name, library_options, fp32_oracle)

namespace {

Json encode(const Job& job) {
  return {{"id", job.cell.id},
          {"preferred_baseline", job.cell.preferred_baseline},
          {"oracle_only", job.oracle_only},
          {"framework", job.cell.framework},
          {"rest_options", job.cell.rest_options},
          {"importer", job.cell.settings.model.importer},
          {"prediction", job.prediction},
          {"settings", to_json(job.cell.settings)},
          {"plugins", job.cell.plugins},
          {"data_path", job.cell.data_path},
          {"device_index", job.device_index},
          {"oracle_file", job.oracle_file},
          {"device", job.cell.device},
          {"helpers", nlohmann::json(job.helpers)}};
}

Job decode(const Json& json) {
  Job job{.oracle_only = json["oracle_only"],
          .cell = {.id = json["id"],
                   .settings = read_settings(parse_yaml_argument(json["settings"].dump(), "job")),
                   .device = json["device"],
                   .plugins = json["plugins"],
                   .data_path = json["data_path"],
                   .preferred_baseline = json["preferred_baseline"],
                   .framework = json["framework"],
                   .rest_options = json["rest_options"]},
          .device_index = json["device_index"],
          .oracle_file = json["oracle_file"],
          .helpers = nlohmann::json(json["helpers"]),
          .prediction = json["prediction"]};
  job.cell.settings.model.importer = json["importer"];
  return job;
}

class RemoteProgress : public Progress {
public:
  explicit RemoteProgress(const Channel& channel) : channel_(channel) {}

  void update(const std::string& stage, double done, double total) override {
    channel_.send(to_line({{"stage", stage}, {"done", done}, {"total", total}}));
  }

  void note(const std::string& text) override { channel_.send(to_line({{"note", text}})); }

private:
  const Channel& channel_;
};

class ChildWorker final : public Worker {
public:
  ChildWorker(const Job& job, Progress& progress)
      : progress_(progress), timeout_(job.oracle_only ? std::nullopt : job.cell.settings.timeout) {
    child_.emplace("job").channel().send(to_line(encode(job)));
  }

  Json ask(const Json& order) override {
    turn_ = silence_ = Stopwatch();
    stage_ = order["do"] == "round" ? "timing" : stage_;
    try {
      Json answer = converse(order);
      used_seconds_ += turn_.seconds();
      return answer;
    } catch (const Overdue& overdue) {
      child_.reset();
      return {{"record", {{"status", "failed"}, {"reason", reason(overdue.what())}}}};
    }
  }

private:
  struct Overdue : std::runtime_error {
    using runtime_error::runtime_error;
  };

  std::string reason(const std::string& what) const {
    return fmt::format("the worker {} at the stage \"{}\"", what, stage_);
  }

  Json converse(const Json& order) {
    child_->channel().send(to_line(order));
    Json answer = await_answer();
    if (answer.is_object() && !answer.contains("record")) {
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
      throw Overdue(fmt::format("passed its timeout of {:g} s", *timeout_));
    }
    if (!timeout_ && silence_.seconds() > most_silent_seconds) {
      throw Overdue("made no progress for an hour (the setting \"timeout\" allows more)");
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
  Progress& progress_;
  std::optional<double> timeout_;
  double used_seconds_ = 0; // In earlier turns.
  Stopwatch turn_;
  Stopwatch silence_;
  std::string stage_ = "starting";
};

} // namespace

void serve_job(Channel& channel) {
  // Verification makes and frees gigabytes of arrays. Kept for reuse, they are not paged in anew.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
  RemoteProgress progress(channel);
  const auto worker = start_here(decode(Json::parse(channel.receive().value_or(""))), progress);
  while (const auto order = channel.receive()) {
    const Json answer = worker->ask(Json::parse(*order));
    channel.send(to_line({{"answer", answer}}));
    if (answer.contains("record")) {
      return;
    }
  }
}

std::unique_ptr<Worker> start_in_child(const Job& job, Progress& progress) {
  return std::make_unique<ChildWorker>(job, progress);
}

} // namespace bh::host
