// Ops that only reorder, drop or convert elements. The gradient of each is the same op.
#include "ops/families.hpp"

#include <fmt/format.h>

#include <numeric>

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

std::int32_t build_permute(Layer& layer) {
  const Shape x = layer.input_shape();
  const auto sizes = layer.has("shape") ? layer.sizes("shape") : std::vector{x.c, x.h, x.w};
  const auto order = layer.sizes("order");
  std::vector<std::int64_t> axes(sizes.size());
  std::iota(axes.begin(), axes.end(), 0);
  if (!std::ranges::is_permutation(order, axes)) {
    layer.fail(fmt::format("order must hold each of 0 to {} once.", sizes.size() - 1));
  }
  if (!layer.has("to") && sizes.size() != 3) {
    layer.fail("\"to\" is missing.");
  }
  Shape y = layer.has("to") ? layer.shape("to")
                            : Shape{1, sizes[order[0]], sizes[order[1]], sizes[order[2]]};
  const auto product = [](const std::vector<std::int64_t>& all) {
    return std::accumulate(all.begin(), all.end(), 1.0, std::multiplies<double>());
  };
  if (product(sizes) != product({x.c, x.h, x.w}) || product(sizes) != product({y.c, y.h, y.w})) {
    layer.fail(
        fmt::format("shape and to must have as many elements as a sample of {}.", to_string(x)));
  }
  y.n = x.n;
  return layer.add_node(
      "permute", layer.inputs, y,
      {{"shape", {sizes.begin(), sizes.end()}}, {"order", {order.begin(), order.end()}}});
}

void permute_gradient(Backward& backward, const Node& node, std::int32_t dy) {
  const std::vector<double>& order = node.attributes.at("order");
  Attributes inverse = node.attributes;
  for (std::size_t i = 0; i < order.size(); ++i) {
    const auto axis = static_cast<std::size_t>(order[i]);
    inverse["shape"][i] = node.attributes.at("shape")[axis];
    inverse["order"][axis] = static_cast<double>(i);
  }
  backward.emit("permute", {dy}, node.inputs, inverse);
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
      {.name = "permute",
       .about = "Views each sample as `shape`, by default its own, puts the axes in that `order`, "
                "and reshapes the result `to` three",
       .arguments = {{"order", Type::sizes, {}, 0, 7},
                     optional("shape", Type::sizes),
                     optional("to", Type::shape)},
       .build = build_permute,
       .gradient = permute_gradient,
       .nodes = {{"permute",
                  "x",
                  "each sample, by the order C, H, W, viewed as `shape`, transposed by `order`, in "
                  "the output's shape",
                  {"shape", "order"},
                  selects}},
       .samples = {"permute: {order: [2, 0, 1]}",
                   "conv: {out: 6, kernel: 1}, permute: {shape: [2, 3, in_h * in_w], order: [1, 0, "
                   "2], to: [6, in_h, in_w]}"}},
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
