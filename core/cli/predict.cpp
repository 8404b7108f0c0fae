#include "sweep/predict.hpp"

#include "base/utf8.hpp"
#include "base/yaml.hpp"
#include "cli/commands.hpp"
#include "cli/gpu_choice.hpp"
#include "data/npy.hpp"
#include "report/text.hpp"
#include "scenario/cells.hpp"
#include "scenario/import_request.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bh::host {
namespace {

/// The part of a scenario that the arrays decide.
struct SizedModel {
  std::string keys;
  std::int64_t batch = 1;
};

SizedModel sized_model(const Arguments& arguments, const Names& inputs, const Catalog& catalog) {
  Settings settings;
  settings.task = "inference";
  settings.model = read_choice(arguments.word(1));
  locate_model(settings.model, [found = &catalog]() -> const Catalog& { return *found; });
  ImportRequest request = import_request(settings);
  for (const std::string& file : inputs) {
    request.shapes.push_back(read_npy(file).dims);
  }
  const std::string name = unescape_bytes(write_json(arguments.words[1]));
  if (!request.importer.empty() && !import_model(request).inputs.empty()) {
    return {fmt::format("model: {{name: {}, {}: {}}}", name, shapes_option, request.shapes),
            import_model(request).inputs[0].batch};
  }
  std::vector<std::int64_t> dims = request.shapes[0];
  const bool takes_images = load_model(settings).input_type() == Input::Type::image;
  if (dims.size() < 2 || dims.size() > 4 || (takes_images && dims.size() == 3)) {
    Location(inputs[0]).fail(takes_images ? "expected the dimensions N, C, H and W."
                                          : "expected the batch, and then one to three sizes.");
  }
  dims.resize(takes_images ? 4 : dims.size(), 1);
  return {
      fmt::format("model: {}, input: [{}]", name, fmt::join(dims.begin() + 1, dims.end(), ", ")),
      dims[0]};
}

} // namespace

int predict_command(const Arguments& arguments) {
  const Names files(arguments.words.begin() + 2, arguments.words.end());
  Catalog catalog = Catalog::discover(arguments.plugin_dirs);
  const GpuChoice gpu = choose_gpu(arguments, catalog);
  const SizedModel model = sized_model(arguments, {files.begin(), files.end() - 1}, catalog);
  Value scenario =
      parse_yaml_argument(fmt::format("{{{}, backend: reference, task: inference, batch: {}}}",
                                      model.keys, model.batch),
                          "predict");
  const auto cells =
      expand(read_scenario(std::move(scenario), arguments.sets, gpu.why_none), catalog).cells;
  Job job;
  job.cell = cells[0];
  job.prediction = files;
  const Settings& settings = job.cell.settings;
  if (cells.size() > 1 || job.cell.framework || settings.task != "inference" ||
      settings.batch != model.batch || settings.batch_is_max) {
    throw InputError("predict takes one backend that is no framework, and the input decides its "
                     "task and batch.");
  }
  for (const std::string& file : check_prediction(settings, files)) {
    if (std::error_code absent; std::filesystem::exists(file, absent) && !arguments.has("force")) {
      throw InputError(
          fmt::format("{} exists. Name another file, or replace it with --force.", file));
    }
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
  for (const std::string& note : job.cell.notes) {
    fmt::print(stderr, "{}", wrapped("Note: " + note));
  }
  return 0;
}

} // namespace bh::host
