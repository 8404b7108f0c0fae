#include "sweep/predict.hpp"

#include "data/npy.hpp"
#include "scenario/import_request.hpp"
#include "step/initial_values.hpp"
#include "step/isolated_run.hpp"
#include "step/trainer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

namespace bh::host {
namespace {

using ArrayDims = std::vector<std::int64_t>;

/// In the order N, C, H, W. An image of one pixel has two dimensions.
FileArray plain_array(const std::string& name, const Shape& s) {
  return {name,
          s.n,
          s.h * s.w > 1 ? ArrayDims{s.n, s.c, s.h, s.w} : ArrayDims{s.n, s.c},
          {s.elements()},
          {1}};
}

ArrayDims without_ones(ArrayDims dims) {
  std::erase(dims, 1);
  return dims;
}

Values input_values(const std::string& file, const FileArray& array, const Input& input,
                    const Shape& shape) {
  const Location where{file};
  const NpyArray given = read_npy(file);
  const std::vector<std::int64_t> places = places_in(shape, array);
  if (without_ones(given.dims) != without_ones(array.dims) ||
      places.size() != given.values.size()) {
    where.fail(fmt::format("it has the shape {}, but the model's {} needs {}.", given.dims,
                           input.name, array.dims));
  }
  Values values(shape.elements());
  for (std::size_t i = 0; i < places.size(); ++i) {
    const double value = given.values[i];
    if (input.vocabulary > 0 && (value != std::floor(value) || value < 0 ||
                                 value >= static_cast<double>(input.vocabulary))) {
      where.fail(fmt::format("it holds {}, but the model's {} takes whole numbers from 0 to {}.",
                             value, input.name, input.vocabulary - 1));
    }
    values[places[i]] = array.inverted ? 1 - value : value;
  }
  return values;
}

struct Prediction {
  Prediction(const Settings& settings, const Names& files)
      : workload(workload_of(settings)), network(workload.network(workload.input.n)) {
    std::vector<FileArray> arrays;
    if (!settings.model.importer.empty()) {
      const ImportedModel& imported = import_model(import_request(settings));
      arrays = imported.inputs;
      outputs = imported.outputs;
    }
    if (arrays.empty()) {
      for (const Input& input : network.inputs) {
        arrays.push_back(plain_array(input.name, network.tensor(input.tensor).shape));
      }
      for (const std::int32_t output : network.outputs) {
        outputs.push_back(plain_array(network.tensor(output).name, network.tensor(output).shape));
        outputs.back().number = outputs.size() - 1;
      }
    }
    if (arrays.size() + 1 != files.size()) {
      settings.model.name.location.fail(
          fmt::format("the model has {} inputs, not {}.", arrays.size(), files.size() - 1));
    }
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      const auto input = std::ranges::find(network.inputs, arrays[i].name, &Input::name);
      if (input != network.inputs.end()) {
        given[input->tensor] =
            input_values(files[i], arrays[i], *input, network.tensor(input->tensor).shape);
      }
    }
    for (const FileArray& output : outputs) {
      std::filesystem::path file = files.back();
      output_files.push_back(
          output.number == 0
              ? file
              : file.replace_extension(std::to_string(output.number) + file.extension().string()));
    }
  }

  Workload workload;
  Network network;
  TensorValues given;
  std::vector<FileArray> outputs;
  Names output_files;
};

} // namespace

std::vector<std::int64_t> places_in(const Shape& shape, const FileArray& array) {
  std::vector<std::int64_t> places{0};
  for (std::size_t loop = 0; loop < array.counts.size(); ++loop) {
    std::vector<std::int64_t> finer;
    for (const std::int64_t start : places) {
      for (std::int64_t i = 0; i < array.counts[loop]; ++i) {
        finer.push_back(start + i * array.strides[loop]);
      }
    }
    places = std::move(finer);
  }
  const std::int64_t pixels = shape.h * shape.w;
  for (std::int64_t& place : places) {
    if (place < 0 || place >= shape.elements()) {
      throw Error("the importer's array does not lie within " + array.name);
    }
    const std::int64_t plane = place / pixels;
    place = (plane / shape.c * pixels + place % pixels) * shape.c + plane % shape.c;
  }
  return places;
}

Names check_prediction(const Settings& settings, const Names& files) {
  return Prediction(settings, files).output_files;
}

void predict(const Job& job) {
  const Cell& cell = job.cell;
  const OpenDevice device(cell.plugins.at("device"), job.device_index);
  const OpenBackend backend(device, plugin_spec(cell, cell.settings.backend), rest_spec(cell));
  Prediction prediction(cell.settings, job.prediction);
  const Network& network = prediction.network;
  const ValueSource weights = default_values(network, prediction.workload.seed);
  for (std::size_t i = 0; i < network.variables.size(); ++i) {
    const std::int32_t tensor = network.variables[i].tensor;
    prediction.given[tensor] = weights(i, 0, network.tensor(tensor).shape.elements());
  }
  IsolatedRun run(backend, network.graph, prediction.workload.compile_flags | BH_UNTIMED);
  run.run(prediction.given, BH_OVERWRITE);

  for (std::size_t i = 0; i < prediction.outputs.size(); ++i) {
    const std::int32_t tensor = network.outputs.at(i);
    const Values values = run.read(tensor);
    NpyArray result{prediction.outputs[i].dims, {}};
    for (const std::int64_t place :
         places_in(network.tensor(tensor).shape, prediction.outputs[i])) {
      result.values.push_back(static_cast<float>(values[place]));
    }
    write_npy(result, prediction.output_files[i]);
  }
}

} // namespace bh::host
