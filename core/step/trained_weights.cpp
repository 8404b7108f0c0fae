#include "step/trained_weights.hpp"

#include "loader/torch_module.hpp"
#include "scenario/import_request.hpp"
#include "scenario/model_weights.hpp"
#include "step/initial_values.hpp"
#include "step/training.hpp"

#include <fmt/format.h>

namespace bh::host {
namespace {

using StoredTensors = std::map<std::string, StoredTensor>;

/// A module's state_dict also has buffers and unused parameters, which stay as they were.
StoredTensors state_before_training(const Settings& settings) {
  StoredTensors tensors;
  if (!settings.model.exports.empty()) {
    const SafetensorsFile state(export_module(import_request(settings)).state_file());
    for (const auto& [name, entry] : state.entries()) {
      tensors[name] = state.read(name);
    }
  }
  return tensors;
}

/// `values` are channels-last.
void store_variable(StoredTensor& tensor, const TensorDims& dims, const StateSource& source,
                    const Shape& shape, const Values& values) {
  std::vector<float> all = tensor.shape == dims ? tensor.floats() : std::vector<float>();
  all.resize(count_of(dims));
  const std::vector<std::uint32_t> places = source.places(std::ssize(all));
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    all[places.at(place_in_nchw(shape, i))] = static_cast<float>(values[i]);
  }
  tensor = StoredTensor::of("F32", dims, all);
}

std::int64_t batches_trained(const StepRunner& runner, const Settings& settings) {
  std::int64_t batches = 0;
  for (const Batches& step : steps_of_epoch(runner)) {
    batches += std::ssize(step);
  }
  return batches * settings.epochs;
}

} // namespace

std::string trained_weights(const StepRunner& runner, const Cell& cell) {
  const Settings& settings = cell.settings;
  const Model& model = runner.workload().model;
  const Network whole = network_of_state(model, settings);
  const StateDict dict = state_dict_of(model, whole, settings);
  std::map<std::string, std::size_t> trained; // Without those that only other outputs need.
  for (const Variable& variable : runner.network().variables) {
    trained.emplace(runner.network().tensor(variable.tensor).name, trained.size());
  }
  std::map<std::string, std::int64_t> counts = loaded_weights(model, settings).batch_counts;
  StoredTensors tensors = state_before_training(settings);
  for (std::size_t i = 0; i < whole.variables.size(); ++i) {
    const Tensor& tensor = whole.tensor(whole.variables[i].tensor);
    if (!dict.sources.contains(tensor.name)) {
      continue;
    }
    const StateSource& source = dict.sources.at(tensor.name);
    const bool is_trained = trained.contains(tensor.name);
    const Values values =
        is_trained ? runner.value(trained.at(tensor.name))
                   : default_values(whole, runner.workload().seed)(i, 0, tensor.shape.elements());
    if (whole.variables[i].trainable()) {
      require_finite(values, tensor.name);
    }
    store_variable(tensors[source.tensor], dict.shapes.at(source.tensor), source, tensor.shape,
                   values);
    if (const std::string counter = batch_counter_of(source.tensor);
        whole.variables[i].purpose == Purpose::running_mean && dict.shapes.contains(counter)) {
      const std::int64_t before = tensors.contains(counter)
                                      ? static_cast<std::int64_t>(tensors[counter].floats().at(0))
                                      : counts[counter];
      tensors[counter] = StoredTensor::of(
          "I64", {}, std::vector{before + (is_trained ? batches_trained(runner, settings) : 0)});
    }
  }
  for (const auto& [name, first] : dict.tied) {
    tensors[name] = tensors.at(first);
  }
  return safetensors_bytes(
      tensors,
      {{"format", "pt"}, {"cell", cell.id}, {"seed", std::to_string(runner.workload().seed)}});
}

} // namespace bh::host
