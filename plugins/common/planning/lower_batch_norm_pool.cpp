// Batch norm with its ReLU and the max pool after that.
#include "common/cuda/batch_norm_pool.hpp"
#include "common/planning/batch_norm_arguments.hpp"

namespace bh::planning {

/// Where the fusion has a "conv", this gives only what follows that, as lower_batch_norm does.
Launch lower_batch_norm_pool(Lowering& lowering, const Fusion& fusion) {
  Graph& graph = lowering.graph;
  const Node& norm = graph.nodes[fusion.anchor];
  const Node& pool = graph.nodes[fusion.node("pool")];
  const std::int32_t x = norm.inputs[0];
  const std::int32_t y = pool.outputs[0];
  const std::int32_t argmax = pool.outputs[1];
  const std::int32_t mask = add_mask(lowering, fusion);
  std::int32_t selected = -1;
  if (mask >= 0) {
    Tensor like_y = graph.tensors[y];
    like_y.role = BH_INTERNAL;
    selected = lowering.selected[argmax] = graph.add(like_y);
  }
  const auto run = [=, geometry = pool_geometry(graph, pool), summed = fusion.has("conv"),
                    reducer = lowering.reducer](const Call& call) {
    cuda::BatchNormForward args = arguments_of(norm, call);
    args.sums = summed ? static_cast<double*>(call.zeroed) : nullptr;
    args.y = call.at(y);
    args.mask = call.at<std::uint8_t>(mask);
    cuda::batch_norm_pool(args, {geometry, call.at(x), call.at(argmax), call.at(selected)},
                          call.with_scratch(reducer), call.stream());
  };
  Launch launch{run,
                {x, y, argmax, mask, selected},
                "batch_norm kernels",
                lowering.reducer.scratch_bytes(rows_of(graph.tensors[x]))};
  add_parameters(norm, launch.tensors);
  return launch;
}

Launch lower_batch_norm_pool_backward(Lowering& lowering, const Fusion& fusion) {
  const Graph& graph = lowering.graph;
  const Node& norm = graph.nodes[fusion.anchor];
  const Node& pool = graph.nodes[fusion.node("pool")];
  const std::int32_t add = fusion.node("add_pooled");
  const std::int32_t dy = (add >= 0 ? graph.nodes[add] : pool).inputs[0];
  const std::int32_t other_dy = other_term(graph, add, dy);
  const std::int32_t argmax = pool.inputs[1];
  const std::int32_t x = norm.inputs[1];
  const std::int32_t dx = norm.outputs[0];
  const std::int32_t mask = mask_of(lowering, fusion.node("relu_backward"));
  const std::int32_t selected = lowering.selected.at(argmax);
  const auto run = [=, geometry = pool_geometry(graph, pool),
                    reducer = lowering.reducer](const Call& call) {
    cuda::BatchNormBackward args = backward_arguments_of(norm, call);
    args.dy = call.at(dy);
    args.other_dy = call.at(other_dy);
    args.mask = call.at<std::uint8_t>(mask);
    cuda::batch_norm_pool_backward(args, {geometry, call.at(x), call.at(argmax), call.at(selected)},
                                   call.at(dx), call.with_scratch(reducer), call.stream());
  };
  Launch launch{run,
                {dy, other_dy, argmax, mask, selected, dx},
                "batch_norm_backward kernels",
                lowering.reducer.scratch_bytes(rows_of(graph.tensors[dy]))};
  add_parameters(norm, launch.tensors);
  launch.reuses = {{dx, x}};
  return launch;
}

} // namespace bh::planning
