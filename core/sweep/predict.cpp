#include "sweep/predict.hpp"

#include "data/npy.hpp"
#include "step/initial_values.hpp"
#include "step/isolated_run.hpp"
#include "step/trainer.hpp"

#include <bench_host/dense.hpp>

namespace bh::host {
namespace {

Tensor channels_first(const Shape& s) {
  return {
      "", s, BH_F32, BH_ACTIVATION, BH_INPUT, {{s.c * s.h * s.w, s.h * s.w, s.w, 1}, s.elements()}};
}

} // namespace

void predict(const Job& job) {
  const Cell& cell = job.cell;
  const OpenDevice device(cell.plugins.at("device"), job.device_index);
  const OpenBackend backend(device, plugin_spec(cell, cell.settings.backend), rest_spec(cell));
  const Workload workload = workload_of(cell.settings);
  const Network network = workload.network(workload.input.n);

  TensorValues inputs{{network.input, Values(workload.input.elements())}};
  const NpyArray given = read_npy(job.prediction.at(0));
  if (given.shape != workload.input) {
    throw Error(job.prediction[0] + " has changed");
  }
  read_dense(channels_first(given.shape), given.values.data(), inputs[network.input].data());
  const ValueSource weights = default_values(network, workload.seed);
  for (std::size_t i = 0; i < network.variables.size(); ++i) {
    const std::int32_t tensor = network.variables[i].tensor;
    inputs[tensor] = weights(i, 0, network.tensor(tensor).shape.elements());
  }
  IsolatedRun run(backend, network.graph, workload.compile_flags | BH_UNTIMED);
  run.run(inputs, BH_OVERWRITE);

  const Shape& shape = network.tensor(network.output).shape;
  NpyArray result{shape, std::vector<float>(shape.elements())};
  write_dense(channels_first(shape), result.values.data(), run.read(network.output).data(), false);
  write_npy(result, job.prediction.at(1));
}

} // namespace bh::host
