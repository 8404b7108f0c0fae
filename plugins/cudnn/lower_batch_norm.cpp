// Batch norm with its add and ReLU. The kernels are the project's own: cuDNN's take neither half
// parameters, which O3 needs, nor every channel count, and cannot fold in the gradient's add.
#include "cudnn/launch.hpp"

namespace bh::cudnn {
namespace {

/// Adds a tensor for the bits of `relu`'s result, if a backward node will want them.
std::int32_t add_mask(Lowering& lowering, const Node& relu) {
  const std::int32_t y = relu.outputs[0];
  const auto reads_mask = [&](std::int32_t node) {
    return lowering.graph.nodes[node].op == "relu_backward";
  };
  if (std::ranges::none_of(lowering.consumers[y], reads_mask)) {
    return -1;
  }
  const Shape bytes{rows_of(lowering.graph.tensors[y]).packs()};
  return lowering.masks[y] = lowering.graph.add(
             {relu.layer + ".mask", bytes, BH_U8, BH_PLAIN, BH_INTERNAL, channels_last(bytes)});
}

} // namespace

Launch lower_batch_norm(Lowering& lowering, const Fusion& fusion) {
  const std::vector<Node>& nodes = lowering.graph.nodes;
  const Node& norm = nodes[fusion.core];
  const bool training = norm.op == "batch_norm";
  const std::int32_t y = nodes[fusion.nodes().back()].outputs[0];
  const std::int32_t mean = training ? norm.outputs[1] : -1;
  const std::int32_t invstd = training ? norm.outputs[2] : -1;
  const std::int32_t mask = fusion.relu >= 0 ? add_mask(lowering, nodes[fusion.relu]) : -1;
  std::int32_t residual = -1;
  if (fusion.add >= 0) {
    const auto& terms = nodes[fusion.add].inputs;
    residual = terms[0] == norm.outputs[0] ? terms[1] : terms[0];
  }

  const cuda::BatchNormForward fixed{
      .rows = rows_of(lowering.graph.input(norm, 0)),
      .relu = fusion.relu >= 0,
      .parameter_dtype = lowering.graph.input(norm, 1).dtype,
      .eps = static_cast<float>(norm.number("eps")),
      .momentum = training ? static_cast<float>(norm.number("momentum")) : 0};
  const auto run = [=, in = norm.inputs, reducer = lowering.reducer](const Call& call) {
    cuda::BatchNormForward args = fixed;
    args.x = call.at(in[0]);
    args.residual = call.at(residual);
    args.y = call.at(y);
    args.mask = call.at<std::uint8_t>(mask);
    args.gamma = call.at(in[1]);
    args.beta = call.at(in[2]);
    args.running_mean = call.at(in[3]);
    args.running_variance = call.at(in[4]);
    args.mean = call.at<float>(mean);
    args.invstd = call.at<float>(invstd);
    cuda::batch_norm(args, call.with_scratch(reducer), call.stream());
  };
  std::vector<std::int32_t> tensors = norm.inputs;
  tensors.insert(tensors.end(), {residual, y, mask, mean, invstd});
  return {run, tensors, "batch_norm kernels", lowering.reducer.scratch_bytes(fixed.rows)};
}

Launch lower_batch_norm_backward(Lowering& lowering, const Fusion& fusion) {
  const Graph& graph = lowering.graph;
  const Node& norm = graph.nodes[fusion.core];
  const Node& head = graph.nodes[fusion.nodes().front()];
  const std::int32_t dy = head.inputs[0];
  const std::int32_t other_dy = fusion.add >= 0 ? head.inputs[1] : -1;
  std::int32_t mask = -1;
  std::int32_t gated = -1;
  if (fusion.relu >= 0) {
    mask = lowering.masks.at(graph.nodes[fusion.relu].inputs[1]);
    const bool wanted =
        graph.input(norm, 0).role != BH_INTERNAL || lowering.consumers[norm.inputs[0]].size() > 1;
    gated = wanted || fusion.add >= 0 ? norm.inputs[0] : -1;
  }

  const cuda::Rows rows = rows_of(graph.input(norm, 0));
  const auto run = [=, in = norm.inputs, out = norm.outputs,
                    reducer = lowering.reducer](const Call& call) {
    cuda::batch_norm_backward({.rows = rows,
                               .dy = call.at(dy),
                               .other_dy = call.at(other_dy),
                               .mask = call.at<std::uint8_t>(mask),
                               .gated = call.at(gated),
                               .x = call.at(in[1]),
                               .parameter_dtype = call.graph.tensors[in[2]].dtype,
                               .gamma = call.at(in[2]),
                               .mean = call.at<float>(in[3]),
                               .invstd = call.at<float>(in[4]),
                               .dx = call.at(out[0]),
                               .dgamma = call.destination(out[1]),
                               .dbeta = call.destination(out[2])},
                              call.with_scratch(reducer), call.stream());
  };
  std::vector<std::int32_t> tensors = tensors_of(norm);
  tensors[0] = gated;
  tensors.insert(tensors.end(), {dy, other_dy, mask});
  return {run, tensors, "batch_norm_backward kernels", lowering.reducer.scratch_bytes(rows)};
}

} // namespace bh::cudnn
