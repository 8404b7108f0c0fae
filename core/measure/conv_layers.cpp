#include "measure/conv_layers.hpp"

#include "base/summary.hpp"
#include "graph/op_graph.hpp"
#include "measure/floor.hpp"
#include "step/isolated_run.hpp"

#include <ranges>

namespace bh::host {
namespace {

ConvLayer describe(const Graph& graph, std::int32_t index, const std::string& shape) {
  const Node& node = graph.nodes[index];
  ConvLayer layer{index, 0, node.layer, shape, pass_name(node), 2 * count_macs(graph, node)};
  for (const std::int32_t operand : {node.inputs[0], node.inputs[1], node.outputs[0]}) {
    const Tensor& tensor = graph.tensors[operand];
    layer.bytes += tensor.shape.elements() * bh_dtype_bytes(tensor.dtype);
  }
  return layer;
}

} // namespace

ConvLayers with_floors(std::vector<ConvLayer> layers, Ceilings ceilings) {
  for (const ConvLayer& layer : layers) {
    ceilings.raise_to(static_cast<double>(layer.flops), layer.ms);
  }
  for (ConvLayer& layer : layers) {
    layer.floor_ms =
        floor_ms(ceilings, static_cast<double>(layer.flops), static_cast<double>(layer.bytes));
  }
  return {ceilings, std::move(layers)};
}

std::vector<ConvLayer> distinct_convolutions(const Graph& graph) {
  static const std::map<std::string, int> passes{
      {"conv", 0}, {"conv_backward_data", 1}, {"conv_backward_weights", 2}};
  std::map<std::string, std::string> shapes;  // By layer.
  std::map<std::string, std::int32_t> firsts; // By shape.
  std::map<std::pair<std::int32_t, int>, ConvLayer> found;
  for (std::int32_t i = 0; i < std::ssize(graph.nodes); ++i) {
    const Node& node = graph.nodes[i];
    if (node.op == "conv") {
      firsts.emplace(shapes[node.layer] = shape_text(graph, node), i);
    }
    if (const auto pass = passes.find(node.op); pass != passes.end()) {
      const std::string& shape = shapes.at(node.layer);
      ConvLayer& layer =
          found.try_emplace({firsts.at(shape), pass->second}, describe(graph, i, shape))
              .first->second;
      layer.layer = graph.nodes[firsts.at(shape)].layer;
      ++layer.count;
    }
  }
  const auto layers = found | std::views::values;
  return {layers.begin(), layers.end()};
}

void time_alone(const OpenBackend& backend, const CompiledPlan& plan, ConvLayer& layer) {
  constexpr double sample_ms = 1;
  constexpr int most_launches = 20;
  constexpr int samples = 7;
  const OpenDevice& device = backend.device();
  IsolatedRun run(backend, plan.part({layer.node}).graph, plan.compile_flags());
  layer.engine = run.plan().info().groups.at(0).engine;
  run.fill_with_noise();
  run.enqueue(BH_OVERWRITE);
  const double rough = device.time_ms([&] { run.enqueue(BH_OVERWRITE); });
  const int launches = static_cast<int>(std::clamp<double>(sample_ms / rough, 1, most_launches));
  std::function<void()> sample = [&] {
    for (int i = 0; i < launches; ++i) {
      run.enqueue(BH_OVERWRITE);
    }
  };
  OpenDevice::Replay replay;
  if (device.can_replay() && (run.plan().info().flags & BH_PLAN_REPLAYABLE) != 0) {
    replay = device.capture(sample);
    sample = [&] { device.launch(replay); };
  }
  std::vector<double> times(samples);
  std::ranges::generate(times, [&] { return device.time_ms(sample) / launches; });
  layer.ms = percentile(times, 50);
}

} // namespace bh::host
