// Batch norm with its add and ReLU. The kernels are the project's own: cuDNN's take neither half
// parameters, which O3 needs, nor every channel count, and cannot fold in the gradient's add.
#include "common/planning/launch.hpp"

namespace bh::planning {

std::int32_t other_term(const Graph& graph, std::int32_t add, std::int32_t known) {
  if (add < 0) {
    return -1;
  }
  const auto& terms = graph.nodes[add].inputs;
  return terms[0] == known ? terms[1] : terms[0];
}

Launch lower_batch_norm(Lowering& lowering, const Fusion& fusion) {
  const std::vector<Node>& nodes = lowering.graph.nodes;
  const Node& norm = nodes[fusion.core];
  const bool training = norm.op == "batch_norm";
  const std::int32_t y = nodes[fusion.nodes().back()].outputs[0];
  const std::int32_t mean = training ? norm.outputs[1] : -1;
  const std::int32_t invstd = training ? norm.outputs[2] : -1;
  const std::int32_t mask = fusion.relu >= 0 ? add_mask(lowering, nodes[fusion.relu]) : -1;
  const std::int32_t residual = other_term(lowering.graph, fusion.add, norm.outputs[0]);
  const std::vector<std::int32_t> x = parts_of(lowering.views, norm.inputs[0]);

  const cuda::BatchNormForward fixed{
      .rows = rows_of(lowering.graph.input(norm, 0)),
      .relu = fusion.relu >= 0,
      .parameter_dtype = lowering.graph.input(norm, 1).dtype,
      .eps = static_cast<float>(norm.number("eps")),
      .momentum = training ? static_cast<float>(norm.number("momentum")) : 0};
  const bool summed = fusion.product >= 0;
  const auto run = [=, in = norm.inputs, reducer = lowering.reducer](const Call& call) {
    cuda::BatchNormForward args = fixed;
    args.sums = summed ? static_cast<double*>(call.zeroed) : nullptr;
    args.residual = call.at(residual);
    args.y = call.at(y);
    args.mask = call.at<std::uint8_t>(mask);
    args.gamma = call.at(in[1]);
    args.beta = call.at(in[2]);
    args.running_mean = call.at(in[3]);
    args.running_variance = call.at(in[4]);
    args.mean = call.at<float>(mean);
    args.invstd = call.at<float>(invstd);
    cuda::batch_norm(args, call.parts(x), call.with_scratch(reducer), call.stream());
  };
  std::vector<std::int32_t> tensors = x;
  tensors.insert(tensors.end(), norm.inputs.begin() + 1, norm.inputs.end());
  tensors.insert(tensors.end(), {residual, y, mask, mean, invstd});
  return {run, tensors, "batch_norm kernels", lowering.reducer.scratch_bytes(fixed.rows)};
}

Launch lower_recomputing(Lowering& lowering, const Fusion& fusion, std::int32_t norm) {
  Graph& graph = lowering.graph;
  const std::int32_t y = graph.add(graph.input(graph.nodes[fusion.core], 1));
  graph.nodes[fusion.core].inputs[1] = y;
  Launch launch = lower(lowering, fusion);

  const Node& node = graph.nodes[norm];
  const std::vector<std::int32_t> x = parts_of(lowering.views, node.inputs[0]);
  launch.tensors.insert(launch.tensors.end(), x.begin(), x.end());
  launch.tensors.insert(launch.tensors.end(),
                        {node.inputs[1], node.inputs[2], node.outputs[1], node.outputs[2]});
  launch.run = [=, gradient = launch.run, reducer = lowering.reducer](const Call& call) {
    cuda::batch_norm_again({.rows = rows_of(call.graph.tensors[y]),
                            .y = call.at(y),
                            .relu = true,
                            .parameter_dtype = call.graph.input(node, 1).dtype,
                            .gamma = call.at(node.inputs[1]),
                            .beta = call.at(node.inputs[2]),
                            .mean = call.at<float>(node.outputs[1]),
                            .invstd = call.at<float>(node.outputs[2])},
                           call.parts(x), reducer, call.stream());
    gradient(call);
  };
  return launch;
}

Launch lower_batch_norm_backward(Lowering& lowering, const Fusion& fusion) {
  const Graph& graph = lowering.graph;
  const Node& norm = graph.nodes[fusion.core];
  const bool summed = fusion.product >= 0;
  std::int32_t dy = norm.inputs[0];
  std::int32_t other_dy = -1;
  std::int32_t mask = -1;
  std::int32_t gated = -1;
  if (fusion.relu >= 0 && !summed) {
    dy = graph.nodes[fusion.add >= 0 ? fusion.add : fusion.relu].inputs[0];
    other_dy = other_term(graph, fusion.add, dy);
    mask = lowering.masks.at(graph.nodes[fusion.relu].inputs[1]);
    const bool wanted =
        graph.input(norm, 0).role != BH_INTERNAL || lowering.consumers[norm.inputs[0]].size() > 1;
    gated = wanted || fusion.add >= 0 ? norm.inputs[0] : -1;
  }

  const std::vector<std::int32_t> x = parts_of(lowering.views, norm.inputs[1]);
  const std::int32_t addend = other_term(graph, fusion.sum, norm.outputs[0]);
  std::vector<std::int32_t> dx = fusion.slices;
  if (dx.empty()) {
    dx.push_back(std::max(fusion.core, fusion.sum));
  }
  std::ranges::transform(dx, dx.begin(), [&](auto node) { return graph.nodes[node].outputs[0]; });

  const cuda::Rows rows = rows_of(graph.input(norm, 0));
  const auto run = [=, in = norm.inputs, out = norm.outputs,
                    reducer = lowering.reducer](const Call& call) {
    cuda::batch_norm_backward({.rows = rows,
                               .dy = call.at(dy),
                               .other_dy = call.at(other_dy),
                               .mask = call.at<std::uint8_t>(mask),
                               .gated = call.at(gated),
                               .parameter_dtype = call.graph.tensors[in[2]].dtype,
                               .gamma = call.at(in[2]),
                               .mean = call.at<float>(in[3]),
                               .invstd = call.at<float>(in[4]),
                               .addend = call.at(addend),
                               .dgamma = call.destination(out[1]),
                               .dbeta = call.destination(out[2]),
                               .sums = summed ? static_cast<double*>(call.zeroed) : nullptr},
                              call.parts(x), call.parts(dx), call.with_scratch(reducer),
                              call.stream());
  };
  std::vector<std::int32_t> tensors{gated,          dy, other_dy, mask, addend, norm.outputs[1],
                                    norm.outputs[2]};
  tensors.insert(tensors.end(), norm.inputs.begin() + 2, norm.inputs.end());
  tensors.insert(tensors.end(), x.begin(), x.end());
  tensors.insert(tensors.end(), dx.begin(), dx.end());
  return {run, tensors, "batch_norm_backward kernels", lowering.reducer.scratch_bytes(rows)};
}

} // namespace bh::planning
