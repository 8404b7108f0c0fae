// Convolutions and linear layers, through the libraries.
#include "cudnn/launch.hpp"

#include <bench_host/workspace.hpp>

namespace bh::cudnn {
namespace {

const Engine& choose_engine(Lowering& lowering, const Node& node) {
  const bh_dtype dtype = lowering.graph.input(node, 0).dtype;
  Problem problem{.window = window_of(lowering.graph, node),
                  .pass = pass_of(node),
                  .linear = node.op.starts_with("linear"),
                  .dtype = dtype,
                  .tf32 = dtype == BH_F32 && (lowering.flags & BH_ALLOW_TF32) != 0,
                  .deterministic = (lowering.flags & BH_DETERMINISTIC) != 0,
                  .workspace_cap = lowering.workspace_cap};
  problem.window.x.c = cuda::padded(problem.window.x.c);
  problem.window.y.c = cuda::padded(problem.window.y.c);
  try {
    return lowering.tuner.choose(problem, lowering.trials);
  } catch (const Error& error) {
    throw Error("cannot run " + node.layer + " (" + node.op + "): " + error.what(), error.status());
  }
}

/// The engines can only overwrite, and only in their own type. Any other gradient goes through
/// scratch memory and a second kernel, which also looks for overflow.
Launch lower_weights_pass(const Lowering& lowering, const Fusion& fusion, const Engine& engine) {
  const Node& node = lowering.graph.nodes[fusion.core];
  const Tensor raw = lowering.graph.output(node, 0);
  const std::int32_t target = lowering.graph.nodes[std::max(fusion.core, fusion.cast)].outputs[0];
  const std::uint64_t raw_bytes =
      round_up(static_cast<std::int64_t>(raw.bytes()), buffer_alignment);
  const auto run = [=, in = node.inputs](const Call& call) {
    const cuda::Destination to = call.destination(target);
    void* result = to.dtype == raw.dtype && !to.add ? to.data : call.scratch;
    engine.launch(call.lane,
                  {call.at(in[0]), call.at(in[1]), result, offset_by(call.scratch, raw_bytes)});
    if (result != to.data || to.overflow != nullptr) {
      cuda::convert({result, static_cast<std::uint64_t>(raw.layout.extent), raw.dtype}, to,
                    call.stream());
    }
  };
  return {run,
          {node.inputs[0], node.inputs[1], target},
          engine.name,
          raw_bytes + engine.workspace_bytes,
          engine.tensor_cores,
          lowering.consumers[target].empty()};
}

} // namespace

Launch lower_product(Lowering& lowering, const Fusion& fusion) {
  const Node& node = lowering.graph.nodes[fusion.core];
  const Engine& engine = choose_engine(lowering, node);
  if (pass_of(node) == Pass::weights) {
    return lower_weights_pass(lowering, fusion, engine);
  }
  const auto run = [engine, in = node.inputs, out = node.outputs[0]](const Call& call) {
    engine.launch(call.lane, {call.at(in[0]), call.at(in[1]), call.at(out), call.scratch});
    if (in.size() > 2) {
      cuda::add_bias(rows_of(call.graph.tensors[out]), call.at(in[2]), call.at(out), call.stream());
    }
  };
  return {run, tensors_of(node), engine.name, engine.workspace_bytes, engine.tensor_cores};
}

} // namespace bh::cudnn
