#include "base/json.hpp"
#include "base/yaml.hpp"
#include "sweep/job.hpp"

namespace bh::host {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ToolPlugins, cpu, reference, device_reference, profiler, monitor,
                                   library, library_options)

std::string encode_job(const Job& job) {
  return to_line({{"id", job.cell.id},
                  {"preferred_baseline", job.cell.preferred_baseline},
                  {"framework", job.cell.framework},
                  {"rest_options", job.cell.rest_options},
                  {"importer", job.cell.settings.model.importer},
                  {"prediction", job.prediction},
                  {"settings", to_json(job.cell.settings)},
                  {"plugins", job.cell.plugins},
                  {"data_path", job.cell.data_path},
                  {"device_index", job.device_index},
                  {"device", job.cell.device},
                  {"helpers", nlohmann::json(job.tools)},
                  {"gpus", job.gpus}});
}

Job decode_job(const std::string& line) {
  const Json json = Json::parse(line);
  Job job{.cell = {.id = json["id"],
                   .settings = read_settings(parse_yaml_argument(json["settings"].dump(), "job")),
                   .device = json["device"],
                   .plugins = json["plugins"],
                   .data_path = json["data_path"],
                   .preferred_baseline = json["preferred_baseline"],
                   .framework = json["framework"],
                   .rest_options = json["rest_options"]},
          .device_index = json["device_index"],
          .tools = nlohmann::json(json["helpers"]),
          .prediction = json["prediction"],
          .gpus = json["gpus"]};
  job.cell.settings.model.importer = json["importer"];
  return job;
}

} // namespace bh::host
