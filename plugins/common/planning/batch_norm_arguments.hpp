// From batch norm's nodes to its kernels' arguments.
#pragma once

#include "common/planning/launch.hpp"

namespace bh::planning {

/// All of a batch_norm node's arguments but x, its sums, and what is fused after it.
inline cuda::BatchNormForward arguments_of(const Node& norm, const Call& call) {
  const bool training = norm.op == "batch_norm";
  return {.rows = rows_of(call.graph.input(norm, 0)),
          .parameter_dtype = call.graph.input(norm, 1).dtype,
          .gamma = call.at(norm.inputs[1]),
          .beta = call.at(norm.inputs[2]),
          .running_mean = call.at(norm.inputs[3]),
          .running_variance = call.at(norm.inputs[4]),
          .mean = call.at<float>(training ? norm.outputs[1] : -1),
          .invstd = call.at<float>(training ? norm.outputs[2] : -1),
          .eps = static_cast<float>(norm.number("eps")),
          .momentum = training ? static_cast<float>(norm.number("momentum")) : 0};
}

/// A batch_norm_backward node's arguments, less x and dx, as if nothing were fused with it.
inline cuda::BatchNormBackward backward_arguments_of(const Node& norm, const Call& call) {
  return {.rows = rows_of(call.graph.input(norm, 0)),
          .dy = call.at(norm.inputs[0]),
          .parameter_dtype = call.graph.input(norm, 2).dtype,
          .gamma = call.at(norm.inputs[2]),
          .mean = call.at<float>(norm.inputs[3]),
          .invstd = call.at<float>(norm.inputs[4]),
          .dgamma = call.destination(norm.outputs[1]),
          .dbeta = call.destination(norm.outputs[2])};
}

/// All of its tensors but the first input and the first output.
inline void add_parameters(const Node& norm, std::vector<std::int32_t>& tensors) {
  tensors.insert(tensors.end(), norm.inputs.begin() + 1, norm.inputs.end());
  tensors.insert(tensors.end(), norm.outputs.begin() + 1, norm.outputs.end());
}

} // namespace bh::planning
