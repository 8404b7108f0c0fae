// Ops that only move, drop or convert elements. The gradient of each is the same op.
#include "ops/families.hpp"

#include <fmt/format.h>

namespace bh::host::ops {
namespace {

std::int32_t build_reshape(Layer& layer) {
  const Shape x = layer.input_shape();
  const auto to = layer.sizes("to");
  const Shape y{x.n, to[0], to[1], to[2]};
  if (x.c * x.h * x.w % y.c != 0 || x.c * x.h * x.w / y.c != y.h * y.w) {
    layer.fail(fmt::format("cannot reshape {} to {}.", to_string(x), to_string(y)));
  }
  return layer.add_node("reshape", layer.inputs, y);
}

/// The workload gives the node its seed.
std::int32_t build_dropout(Layer& layer) {
  const double p = layer.number("p");
  return layer.training ? layer.add_node("dropout", layer.inputs, layer.input_shape(), {{"p", {p}}})
                        : layer.inputs[0];
}

void same_op(Backward& backward, const Node& node, std::int32_t dy) {
  backward.emit(node.op, {dy}, node.inputs, node.attributes);
}

} // namespace

std::vector<OpDef> transforms() {
  return {
      {.name = "reshape",
       .about = "`to` is `[channels, height, width]`",
       .arguments = {{"to", Type::shape}},
       .build = build_reshape,
       .gradient = same_op,
       .nodes = {{"reshape", "x", "x in the output's shape, by the order C, H, W", {}, selects}},
       .samples = {"reshape: {to: [in_h, in_w, in]}, reshape: {to: [in_w, in, in_h]}"}},
      {.name = "dropout",
       .arguments = {{"p", Type::real, 0.5, 0, 0.999}},
       .build = build_dropout,
       .gradient = same_op,
       .nodes =
           {{"dropout", "x, or dy", "each element over 1 − `p`, or 0", {"p", "seed"}, draws_mask}},
       .samples = {"dropout: {p: 0.25}"}},
      {.name = "cast",
       .gradient = same_op,
       .nodes = {{"cast", "x", "x in the output's type", {}, selects | minor}}}};
}

} // namespace bh::host::ops
