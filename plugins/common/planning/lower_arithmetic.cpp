// Arithmetic with broadcasting, and sums along axes.
#include "common/cuda/arithmetic.hpp"
#include "common/planning/rules.hpp"

namespace bh::planning {
namespace {

double scale_of(const Node& node) {
  return node.attributes.empty() ? 1 : node.attributes.begin()->second.at(0);
}

/// The last input is the one that is broadcast. `expand` has no other, and `prelu_backward` has x
/// between the two. The one attribute, if there is one, scales it.
template <cuda::Broadcast::Function Function> void broadcast(const Node& node, const Call& call) {
  const std::vector<std::int32_t>& in = node.inputs;
  const Tensor& result = call.graph.output(node, 0);
  cuda::broadcast({.function = Function,
                   .shape = result.shape,
                   .b_shape = call.graph.tensors[in.back()].shape,
                   .dtype = result.dtype,
                   .scale = static_cast<float>(scale_of(node)),
                   .a = call.at(in.size() > 1 ? in[0] : -1),
                   .b = call.at(in.back()),
                   .key = call.at(in.size() > 2 ? in[1] : -1),
                   .result = call.at(node.outputs[0])},
                  call.stream());
}

Launch lower_reduce_sum(Lowering& lowering, const Fusion& fusion) {
  const Node& node = lowering.graph.nodes[fusion.anchor];
  return reduction(lowering, node, scale_of(node));
}

Launch lower_bias_backward(Lowering& lowering, const Fusion& fusion) {
  const Node& node = lowering.graph.nodes[fusion.anchor];
  const cuda::Rows rows = rows_of(lowering.graph.input(node, 0));
  const auto run = [=, reducer = lowering.reducer](const Call& call) {
    cuda::bias_backward(rows, call.at(node.inputs[0]), call.destination(node.outputs[0]),
                        call.with_scratch(reducer), call.stream());
  };
  return {run, tensors_of(node), "bias_backward kernel", lowering.reducer.scratch_bytes(rows)};
}

} // namespace

Launch reduction(const Lowering& lowering, const Node& node, double scale) {
  const Shape from = lowering.graph.input(node, 0).shape;
  const Shape to = lowering.graph.output(node, 0).shape;
  const auto run = [=, reducer = lowering.reducer](const Call& call) {
    cuda::reduce_sum({from, to, call.graph.input(node, 0).dtype, static_cast<float>(scale),
                      call.at(node.inputs[0]), call.at(optional_tensor(node.inputs, 1)),
                      call.at(node.outputs[0])},
                     call.with_scratch(reducer), call.stream());
  };
  return {run, tensors_of(node), node.op + " kernel",
          cuda::reduction_scratch_bytes(from, to, lowering.reducer)};
}

Rules arithmetic_rules() {
  using Function = cuda::Broadcast::Function;
  return {{"broadcast_add", {single(broadcast<Function::add>), {"alpha"}}},
          {"expand", {single(broadcast<Function::add>), {"scale"}}},
          {"multiply", {single(broadcast<Function::multiply>)}},
          {"broadcast_multiply", {single(broadcast<Function::multiply>)}},
          {"broadcast_divide", {single(broadcast<Function::divide>)}},
          {"prelu", {single(broadcast<Function::prelu>)}},
          {"prelu_backward", {single(broadcast<Function::prelu>)}},
          {"reduce_sum", {lower_reduce_sum, {"scale"}}},
          {"multiply_backward", {lower_reduce_sum}},
          {"bias_backward", {lower_bias_backward}}};
}

} // namespace bh::planning
