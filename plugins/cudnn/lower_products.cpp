// Convolutions and linear layers, through the libraries.
#include "cudnn/engines.hpp"

#include <bench_host/workspace.hpp>

#include <optional>

namespace bh::cudnn {
namespace {

/// Padding would shift the borders between groups, so a padded operand goes through a copy.
Engine without_padding(Engine engine, const std::array<Tensor, 3>& tensors) {
  std::array<std::optional<std::uint64_t>, 3> offsets;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (const Tensor& tensor = tensors[i]; tensor.layout.extent != tensor.shape.elements()) {
      offsets[i] = aligned(engine.workspace_bytes);
      engine.workspace_bytes = *offsets[i] + tensor.shape.elements() * bh_dtype_bytes(tensor.dtype);
    }
  }
  engine.launch = [=, inner = engine.launch](const Lane& lane, const Operands& given) {
    const std::array padded{given.first, given.second, given.result.data};
    std::array used = padded;
    for (std::size_t i = 0; i < used.size(); ++i) {
      used[i] = offsets[i] ? offset_by(given.workspace, *offsets[i]) : padded[i];
      if (offsets[i] && i < 2) {
        cuda::remove_padding(tensors[i], padded[i], used[i], lane.stream);
      }
    }
    inner(lane, {used[0], used[1], {used[2]}, given.workspace});
    if (offsets[2]) {
      cuda::restore_padding(tensors[2], used[2], padded[2], lane.stream);
    }
  };
  return engine;
}

Engine choose_engine(Lowering& lowering, const Node& node, bh_dtype result_dtype) {
  const Graph& graph = lowering.graph;
  Problem problem = problem_of(lowering, node);
  problem.result_dtype = result_dtype;
  const Engine& engine = tune(lowering, node, problem);
  return problem.window.groups > 1
             ? without_padding(engine,
                               {graph.input(node, 0), graph.input(node, 1), graph.output(node, 0)})
             : engine;
}

/// cuDNN's engines can only overwrite, and only in their own type. Any other gradient goes through
/// scratch memory and a second kernel, which also looks for overflow. cuBLASLt widens and adds by
/// itself, which spares a large classifier that scratch memory.
Launch lower_weights_pass(Lowering& lowering, const Fusion& fusion) {
  const Node& node = lowering.graph.nodes[fusion.core];
  const Tensor raw = lowering.graph.output(node, 0);
  const std::int32_t target = lowering.graph.nodes[std::max(fusion.core, fusion.cast)].outputs[0];
  const bh_dtype target_dtype = lowering.graph.tensors[target].dtype;
  const bool direct = is_linear(node) && (target_dtype == raw.dtype || target_dtype == BH_F32);
  const bh_dtype dtype = direct ? target_dtype : raw.dtype;
  const Engine engine = choose_engine(lowering, node, dtype);
  const std::uint64_t raw_bytes = direct ? 0 : aligned(raw.bytes());
  const auto run = [=, in = node.inputs](const Call& call) {
    cuda::Destination to = call.destination(target);
    void* result = direct || (to.dtype == dtype && !to.add) ? to.data : call.scratch;
    engine.launch(call.lane, {call.at(in[0]),
                              call.at(in[1]),
                              {result, dtype, direct && to.add},
                              offset_by(call.scratch, raw_bytes)});
    to.add = to.add && !direct;
    if (result != to.data || to.overflow != nullptr) {
      cuda::convert({result, static_cast<std::uint64_t>(raw.layout.extent), dtype}, to,
                    call.stream());
    }
  };
  return {run,
          {node.inputs[0], node.inputs[1], target},
          engine.name,
          raw_bytes + engine.workspace_bytes,
          group_flags(engine),
          may_overlap(lowering, node, target)};
}

} // namespace

Launch lower_product(Lowering& lowering, const Fusion& fusion) {
  const Node& node = lowering.graph.nodes[fusion.core];
  if (pass_of(node) == Pass::weights) {
    return lower_weights_pass(lowering, fusion);
  }
  const Engine engine = choose_engine(lowering, node, lowering.graph.input(node, 0).dtype);
  const std::int32_t out = lowering.graph.nodes[std::max(fusion.core, fusion.relu)].outputs[0];
  const std::int32_t bias = node.inputs.size() > 2 ? node.inputs[2] : -1;
  const std::int32_t mask =
      fusion.relu >= 0 ? add_mask(lowering, lowering.graph.nodes[fusion.relu]) : -1;
  const auto run = [=, in = node.inputs, relu = fusion.relu >= 0](const Call& call) {
    engine.launch(call.lane, {call.at(in[0]), call.at(in[1]), {call.at(out)}, call.scratch});
    if (bias >= 0 || relu) {
      cuda::add_bias(rows_of(call.graph.tensors[out]), call.at(bias), relu, call.at(out),
                     call.at<std::uint8_t>(mask), call.stream());
    }
  };
  return {run,
          {node.inputs[0], node.inputs[1], bias, out, mask},
          engine.name,
          engine.workspace_bytes,
          group_flags(engine)};
}

} // namespace bh::cudnn
