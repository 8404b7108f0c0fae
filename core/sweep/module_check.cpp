#include "sweep/module_check.hpp"

#include "base/safetensors.hpp"
#include "base/shipped.hpp"
#include "graph/model.hpp"
#include "loader/torch_module.hpp"
#include "scenario/import_request.hpp"
#include "step/initial_values.hpp"
#include "step/isolated_run.hpp"
#include "sweep/predict.hpp"

#include <fmt/format.h>

#include <fstream>

namespace bh::host {
namespace {

/// Of two samples. The error is judged on what differs between them, since a bias alone could
/// match, and on the rounding of fp32.
void require_same_output(const std::string& name, const std::vector<float>& wanted,
                         const Values& values, const std::vector<std::int64_t>& places) {
  double error = places.size() == wanted.size() ? 0 : HUGE_VAL;
  double spread = 0;
  double size = 0;
  for (std::size_t i = 0; i < std::min(wanted.size(), places.size()); ++i) {
    error += std::pow(values[places[i]] - wanted[i], 2);
    spread += std::pow(wanted[i] - wanted[(i + wanted.size() / 2) % wanted.size()], 2);
    size += std::pow(wanted[i], 2);
  }
  if (!std::isfinite(size)) {
    throw Error("the module's own output is not finite, so its import cannot be checked");
  }
  if (!(std::sqrt(error) <= 1e-3 * std::sqrt(spread) + 2e-5 * std::sqrt(size))) {
    throw Error(
        fmt::format("the imported model does not give the module's own output: {} is off "
                    "by {:.2g} of its size. Is the module's forward random, or does it keep state?",
                    name, std::sqrt(error / size)));
  }
}

void compare_with_example(const ImportedModel& imported, const SafetensorsFile& example) {
  const Model model(imported, {});
  Shape input = model.default_input();
  input.n = imported.inputs.at(0).batch;
  Network network = model.build(input, model.default_classes(), false);
  for (const std::int32_t output : network.outputs) {
    network.graph.tensors[output].role = BH_OUTPUT;
  }
  TensorValues given;
  for (std::size_t i = 0; i < network.variables.size(); ++i) {
    const std::int32_t tensor = network.variables[i].tensor;
    given[tensor] = default_values(network, 0)(i, 0, network.tensor(tensor).shape.elements());
  }
  for (std::size_t i = 0; i < imported.inputs.size(); ++i) {
    const FileArray& array = imported.inputs[i];
    const auto read = std::ranges::find(network.inputs, array.name, &Input::name);
    if (read != network.inputs.end()) {
      const Shape& shape = network.tensor(read->tensor).shape;
      const std::vector<std::int64_t> places = places_in(shape, array);
      const std::vector<float> stored = example.read(fmt::format("input{}", i)).floats();
      Values& values = given[read->tensor] = Values(shape.elements());
      for (std::size_t j = 0; j < stored.size(); ++j) {
        values[places.at(j)] = array.inverted ? 1 - stored[j] : stored[j];
      }
    }
  }
  const OpenDevice device(shipped_plugin_folder() / "cpu.so", 0);
  const OpenBackend reference(device, {shipped_plugin_folder() / "reference.so"});
  IsolatedRun run(reference, network.graph, BH_UNTIMED);
  run.run(given, BH_OVERWRITE);
  // Where the importer has left one out, only the first is sure to be the module's first.
  const std::size_t count = imported.outputs.size();
  for (std::size_t i = 0;
       i < (example.entries().contains(fmt::format("output{}", count)) ? 1 : count); ++i) {
    const Tensor& tensor = network.tensor(network.outputs[i]);
    require_same_output(tensor.name, example.read(fmt::format("output{}", i)).floats(),
                        run.read(network.outputs[i]), places_in(tensor.shape, imported.outputs[i]));
  }
}

} // namespace

void require_true_import(const Settings& settings) {
  if (settings.model.exports.empty()) {
    return;
  }
  ImportRequest request = import_request(settings);
  request.module->weights.clear();
  const std::filesystem::path folder = export_module(request).folder;
  if (std::filesystem::exists(folder / "checked")) {
    return;
  }
  request.module->weights = folder / "probe.safetensors";
  // As it was exported: with its own head, and with a final softmax.
  const ImportRequest whole{request.importer, export_module(request).folder / "model.onnx",
                            request.training};
  compare_with_example(import_model(whole), SafetensorsFile(folder / "example.safetensors"));
  std::ofstream(folder / "checked").flush();
}

} // namespace bh::host
