#include "base/json.hpp"
#include "base/yaml.hpp"
#include "cli/commands.hpp"
#include "cli/gpu_choice.hpp"
#include "data/npy.hpp"
#include "report/text.hpp"
#include "scenario/cells.hpp"
#include "sweep/job.hpp"

#include <fmt/format.h>

namespace bh::host {

int predict_command(const Arguments& arguments) {
  arguments.expect(4, "predict MODEL INPUT.npy OUTPUT.npy [--set KEY=VALUE]",
                   {"set", "device", "force"});
  const Names files(arguments.words.begin() + 2, arguments.words.end());
  const Shape shape = read_npy(files[0]).shape;
  if (std::error_code absent;
      std::filesystem::exists(files[1], absent) && !arguments.has("force")) {
    throw InputError(
        fmt::format("{} exists. Name another file, or replace it with --force.", files[1]));
  }
  Catalog catalog = Catalog::discover(arguments.plugin_dirs);
  const GpuChoice gpu = choose_gpu(arguments, catalog);
  const Json scenario{{"model", arguments.words[1]},
                      {"backend", "reference"},
                      {"task", "inference"},
                      {"batch", shape.n},
                      {"input", {shape.c, shape.h, shape.w}}};
  const auto cells = expand(read_scenario(parse_yaml_argument(to_line(scenario), "predict"),
                                          arguments.sets, gpu.why_none),
                            catalog)
                         .cells;
  Job job;
  job.cell = cells[0];
  job.prediction = files;
  const Settings& settings = job.cell.settings;
  if (cells.size() > 1 || job.cell.framework || settings.task != "inference" ||
      settings.batch != shape.n) {
    throw InputError("predict takes one backend that is no framework, and the input decides its "
                     "task and batch.");
  }
  gpu.apply_to(job.cell);
  job.device_index = job.cell.device_index(gpu.indices[0]);
  Progress silent;
  const Json outcome = job.cell.why_unavailable.empty()
                           ? start_in_child(job, silent)->ask({{"do", "prepare"}})["record"]
                           : outcome_of(Unsupported(job.cell.why_unavailable));
  if (outcome["status"] != "ok") {
    throw Error(outcome["reason"]);
  }
  return 0;
}

} // namespace bh::host
