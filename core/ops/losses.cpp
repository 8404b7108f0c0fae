#include "ops/families.hpp"

namespace bh::host::ops {
namespace {

Attributes with_loss_weight(const Backward& backward, const Node& node) {
  Attributes attributes = node.attributes;
  attributes["weight"] = {backward.loss_weight()};
  return attributes;
}

/// For a loss of a prediction and a target.
void target_gradient(Backward& backward, const Node& node, std::int32_t scale) {
  backward.emit(node.op + "_backward", {node.inputs[0], node.inputs[1], scale}, {node.inputs[0]},
                with_loss_weight(backward, node));
}

void spatial_gradient(Backward& backward, const Node& node, std::int32_t scale) {
  backward.emit("spatial_cross_entropy_backward",
                {node.inputs[0], node.inputs[1], node.outputs[2], scale}, {node.inputs[0]},
                with_loss_weight(backward, node));
}

void sum_gradient(Backward& backward, const Node& node, std::int32_t scale) {
  backward.emit("sum_backward", {scale}, node.inputs, with_loss_weight(backward, node));
}

} // namespace

std::vector<OpDef> losses() {
  return {
      {.name = "cross_entropy",
       .gradient = target_gradient,
       .nodes = {{"cross_entropy",
                  "logits, labels",
                  "mean loss, count of correct predictions. The target has `smoothing`, if given, "
                  "spread over all classes",
                  {"smoothing"}},
                 {"cross_entropy_backward",
                  "logits, labels, loss scale",
                  "gradient of loss × scale × `weight`",
                  {"weight", "smoothing"}}},
       .amp = AmpClass::fp32},
      // It computes in fp32 from logits of any type, which spares a cast of the largest tensor.
      {.name = "spatial_cross_entropy",
       .gradient = spatial_gradient,
       .nodes = {{"spatial_cross_entropy",
                  "logits, a label for each pixel",
                  "mean loss over the pixels, count of correct pixels, each pixel's log-sum-exp",
                  {"smoothing"}},
                 {"spatial_cross_entropy_backward",
                  "logits, labels, log-sum-exp, loss scale",
                  "gradient of loss × scale × `weight`",
                  {"weight", "smoothing"}}}},
      {.name = "mean_squared_error",
       .gradient = target_gradient,
       .nodes = {{"mean_squared_error", "x, target", "the mean over all elements"},
                 {"mean_squared_error_backward",
                  "x, target, loss scale",
                  "gradient of loss × scale × `weight`",
                  {"weight"}}},
       .amp = AmpClass::fp32},
      {.name = "sum",
       .gradient = sum_gradient,
       .nodes = {{"sum", "x", "the sum of its elements"},
                 {"sum_backward", "loss scale", "scale × `weight` throughout", {"weight"}}}}};
}

} // namespace bh::host::ops
