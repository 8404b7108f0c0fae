// The conversation with a worker, in lines of JSON: the job goes out, and then orders. Progress
// and notes come back, and an answer to each order.
#include "input/yaml.hpp"
#include "loader/child.hpp"
#include "results/json.hpp"
#include "run/job.hpp"

#include <fmt/format.h>
#include <malloc.h>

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
  ChildWorker(const Job& job, Progress& progress) : child_("job"), progress_(progress) {
    child_.channel().send(to_line(encode(job)));
  }

  Json ask(const Json& order) override {
    child_.channel().send(to_line(order));
    stage_ = order["do"] == "round" ? "timing" : stage_;
    Json answer = await_answer();
    if (answer.is_object() && !answer.contains("record")) {
      return answer;
    }
    stage_ = answer.is_null() ? stage_ : "shutting down";
    const std::string ending = child_.wait();
    if (answer.is_null() || (!ending.empty() && answer["record"]["status"] == "ok")) {
      answer["killed"] = ending.starts_with("was killed");
      answer["record"]["status"] = "failed";
      answer["record"]["reason"] =
          fmt::format("the worker {} at the stage \"{}\"",
                      ending.empty() ? "ended without a result" : ending, stage_);
    }
    return answer;
  }

private:
  /// Null if the worker has gone.
  Json await_answer() {
    while (const auto line = child_.channel().receive()) {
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
    return nullptr;
  }

  Child child_;
  Progress& progress_;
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
