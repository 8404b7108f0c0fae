// The losses and their gradients.
#include "common/cuda/arithmetic.hpp"
#include "common/cuda/losses.hpp"
#include "common/label_smoothing.hpp"
#include "common/planning/rules.hpp"

namespace bh::planning {
namespace {

cuda::LossGradient loss_gradient(const Node& node, const Call& call) {
  return {call.at<float>(node.inputs.back()), static_cast<float>(node.number("weight")),
          call.at(node.outputs[0])};
}

cuda::Logits logits_of(const Node& node, const Call& call, std::int32_t log_sum_exp) {
  return {first_rows(node, call), call.at(node.inputs[0]), call.at<std::int32_t>(node.inputs[1]),
          call.at<float>(log_sum_exp)};
}

Launch lower_cross_entropy(Lowering& lowering, const Fusion& fusion) {
  const Node& node = lowering.graph.nodes[fusion.anchor];
  const auto run = [=, reducer = lowering.reducer](const Call& call) {
    cuda::cross_entropy(logits_of(node, call, optional_tensor(node.outputs, 2)),
                        static_cast<float>(smoothing_of(node)), call.at<float>(node.outputs[0]),
                        call.at<std::int32_t>(node.outputs[1]), call.with_scratch(reducer),
                        call.stream());
  };
  return {run, tensors_of(node), node.op + " kernel",
          cuda::cross_entropy_scratch_bytes(rows_of(lowering.graph.input(node, 0)))};
}

void cross_entropy_backward(const Node& node, const Call& call) {
  cuda::cross_entropy_backward(logits_of(node, call, node.inputs.size() > 3 ? node.inputs[2] : -1),
                               static_cast<float>(smoothing_of(node)), loss_gradient(node, call),
                               call.stream());
}

/// The logits are often a model's largest tensor, so their gradient takes their place.
Launch lower_cross_entropy_backward(Lowering& lowering, const Fusion& fusion) {
  const Node& node = lowering.graph.nodes[fusion.anchor];
  Launch launch = single(cross_entropy_backward)(lowering, fusion);
  launch.reuses = {{node.outputs[0], node.inputs[0]}};
  return launch;
}

cuda::Regression regression_of(const Node& node, const Call& call) {
  const Tensor& x = call.graph.input(node, 0);
  return {x.shape, x.dtype, call.at(node.inputs[0]), call.at(node.inputs[1])};
}

void squared_error_backward(const Node& node, const Call& call) {
  cuda::mean_squared_error_backward(regression_of(node, call), loss_gradient(node, call),
                                    call.stream());
}

Launch lower_squared_error(Lowering& lowering, const Fusion& fusion) {
  const Node& node = lowering.graph.nodes[fusion.anchor];
  const Tensor& x = lowering.graph.input(node, 0);
  if (const Tensor& target = lowering.graph.input(node, 1);
      target.dtype != x.dtype || !same_layout(target.layout, x.layout)) {
    node.refuse("the target must have the prediction's type and layout");
  }
  if (node.phase == BH_BACKWARD) {
    return single(squared_error_backward)(lowering, fusion);
  }
  const auto run = [=, reducer = lowering.reducer](const Call& call) {
    cuda::mean_squared_error(regression_of(node, call), call.at<float>(node.outputs[0]),
                             call.with_scratch(reducer), call.stream());
  };
  return {run, tensors_of(node), node.op + " kernels",
          cuda::reduction_scratch_bytes(x.shape, {}, lowering.reducer)};
}

Launch lower_sum(Lowering& lowering, const Fusion& fusion) {
  const Node& node = lowering.graph.nodes[fusion.anchor];
  const cuda::Rows rows = rows_of(lowering.graph.input(node, 0));
  const auto run = [=, reducer = lowering.reducer](const Call& call) {
    cuda::sum(rows, call.at(node.inputs[0]), call.at<float>(node.outputs[0]),
              call.with_scratch(reducer), call.stream());
  };
  return {run, tensors_of(node), "sum kernels", lowering.reducer.scratch_bytes(rows)};
}

void sum_backward(const Node& node, const Call& call) {
  cuda::sum_backward(rows_of(call.graph.output(node, 0)), loss_gradient(node, call), call.stream());
}

} // namespace

Rules loss_rules() {
  return {
      {"cross_entropy", {lower_cross_entropy, {"smoothing"}}},
      {"cross_entropy_backward", {lower_cross_entropy_backward, {"weight", "smoothing"}}},
      {"spatial_cross_entropy", {lower_cross_entropy, {"smoothing"}}},
      {"spatial_cross_entropy_backward", {lower_cross_entropy_backward, {"weight", "smoothing"}}},
      {"mean_squared_error", {lower_squared_error}},
      {"mean_squared_error_backward", {lower_squared_error, {"weight"}}},
      {"sum", {lower_sum}},
      {"sum_backward", {single(sum_backward), {"weight"}}}};
}

} // namespace bh::planning
