#include "ops/families.hpp"

namespace bh::host::ops {
namespace {

void cross_entropy_gradient(Backward& backward, const Node& node, std::int32_t scale) {
  backward.emit("cross_entropy_backward", {node.inputs[0], node.inputs[1], scale}, {node.inputs[0]},
                {{"weight", {backward.loss_weight()}}});
}

void sum_gradient(Backward& backward, const Node& node, std::int32_t scale) {
  backward.emit("sum_backward", {scale}, node.inputs, {{"weight", {backward.loss_weight()}}});
}

} // namespace

std::vector<OpDef> losses() {
  return {{.name = "cross_entropy",
           .gradient = cross_entropy_gradient,
           .nodes = {{"cross_entropy", "logits, labels", "mean loss, count of correct predictions"},
                     {"cross_entropy_backward",
                      "logits, labels, loss scale",
                      "gradient of loss × scale × `weight`",
                      {"weight"}}},
           .amp = AmpClass::fp32},
          {.name = "sum",
           .gradient = sum_gradient,
           .nodes = {{"sum", "x", "the sum of its elements"},
                     {"sum_backward", "loss scale", "scale × `weight` throughout", {"weight"}}}}};
}

} // namespace bh::host::ops
