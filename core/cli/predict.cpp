#include "base/yaml.hpp"
#include "cli/commands.hpp"
#include "cli/gpu_choice.hpp"
#include "data/npy.hpp"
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
  Value scenario = parse_yaml_argument(
      fmt::format(
          "{{model: {}, backend: reference, task: inference, batch: {}, input: [{}, {}, {}]}}",
          write_json(arguments.words[1]), shape.n, shape.c, shape.h, shape.w),
      "predict");
  const auto cells =
      expand(read_scenario(std::move(scenario), arguments.sets, gpu.why_none), catalog).cells;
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
  if (!job.cell.why_unavailable.empty()) {
    throw Error(job.cell.why_unavailable);
  }
  Progress silent;
  const Reply reply = start_in_child(job, silent)->ask(Prepare{});
  if (const CellResult& result = std::get<Finished>(reply).result; !result.ok()) {
    throw Error(result.reason);
  }
  return 0;
}

} // namespace bh::host
