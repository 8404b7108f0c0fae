// The conversation with a worker, in lines of JSON: one job goes out; progress and notes come
// back, and then the record.
#include "input/yaml.hpp"
#include "loader/child.hpp"
#include "results/json.hpp"
#include "run/job.hpp"

#include <fmt/format.h>
#include <malloc.h>

namespace bh::host {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Helpers, cpu, reference, profiler, library, library_name,
                                   library_options, fp32_oracle)

namespace {

Json encode(const Job& job) {
  return {{"oracle_only", job.oracle_only},   {"settings", to_json(job.cell.settings)},
          {"plugins", job.cell.plugins},      {"data_path", job.cell.data_path},
          {"device_index", job.device_index}, {"oracle_file", job.oracle_file},
          {"device", job.cell.device},        {"helpers", nlohmann::json(job.helpers)}};
}

Job decode(const Json& json) {
  return {.oracle_only = json["oracle_only"],
          .cell = {.settings = read_settings(parse_yaml_argument(json["settings"].dump(), "job")),
                   .device = json["device"],
                   .plugins = json["plugins"],
                   .data_path = json["data_path"]},
          .device_index = json["device_index"],
          .oracle_file = json["oracle_file"],
          .helpers = nlohmann::json(json["helpers"])};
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

} // namespace

void serve_job(Channel& channel) {
  // Verification makes and frees gigabytes of arrays. Kept for reuse, they are not paged in anew.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
  RemoteProgress progress(channel);
  const Json record = run_job(decode(Json::parse(channel.receive().value_or(""))), progress);
  channel.send(to_line({{"record", record}}));
}

Json run_job_in_worker(const Job& job, Progress& progress) {
  Child worker("job");
  worker.channel().send(to_line(encode(job)));
  std::string stage = "starting";
  Json record;
  while (const auto line = worker.channel().receive()) {
    const Json message = Json::parse(*line, nullptr, false);
    if (message.contains("stage")) {
      stage = message["stage"];
      progress.update(stage, message["done"], message["total"]);
    } else if (message.contains("note")) {
      progress.note(message["note"]);
    } else if (message.contains("record")) {
      record = message["record"];
      stage = "shutting down";
      break;
    }
  }
  const std::string ending = worker.wait();
  if (record.is_null() || (!ending.empty() && record["status"] == "ok")) {
    record["status"] = "failed";
    record["reason"] = fmt::format("the worker {} at the stage \"{}\"",
                                   ending.empty() ? "ended without a result" : ending, stage);
  }
  return record;
}

} // namespace bh::host
