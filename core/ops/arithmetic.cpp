// Arithmetic and selection on activations, with broadcasting, and sums along axes.
#include "ops/families.hpp"

#include <fmt/format.h>

namespace bh::host::ops {
namespace {

/// Where the two differ, one must have a size of 1.
Shape broadcast(const Layer& layer, std::int32_t a, std::int32_t b) {
  const Tensor& first = layer.graph.tensors[a];
  const Tensor& second = layer.graph.tensors[b];
  Shape both = first.shape;
  for (const auto size : {&Shape::n, &Shape::c, &Shape::h, &Shape::w}) {
    if (both.*size != second.shape.*size && both.*size != 1 && second.shape.*size != 1) {
      layer.fail(fmt::format("cannot join {} ({}) and {} ({}).", first.name, to_string(first.shape),
                             second.name, to_string(second.shape)));
    }
    both.*size = std::max(both.*size, second.shape.*size);
  }
  return both;
}

/// The first operand of the node has the result's shape. The plain `add` and `multiply` serve where
/// they can, since more backends know them. The choice never depends on the batch size.
std::int32_t add_binary(Layer& layer, std::int32_t a, std::int32_t b, Attributes attributes = {}) {
  const std::string& name = layer.def.name;
  const Shape y = broadcast(layer, a, b);
  const bool batched = layer.is_batched(a) || layer.is_batched(b);
  const auto has_shape = [&](std::int32_t tensor, const Shape& shape) {
    return layer.graph.tensors[tensor].shape == shape && layer.is_batched(tensor) == batched;
  };
  if ((name == "add" || name == "multiply") && !has_shape(a, y)) {
    std::swap(a, b);
  }
  const Tensors operands{layer.expanded(a, y, batched), b};
  if ((name == "add" && has_shape(b, y)) ||
      (name == "multiply" && (has_shape(b, y) || has_shape(b, {y.n, y.c})))) {
    return layer.add_node(name, operands, y);
  }
  return name == "add" || name == "subtract"
             ? layer.add_node("broadcast_add", operands, y,
                              {{"alpha", {name == "add" ? 1.0 : -1.0}}})
             : layer.add_node("broadcast_" + name, operands, y, std::move(attributes));
}

std::int32_t build_binary(Layer& layer) {
  std::int32_t result = layer.inputs[0];
  for (std::size_t i = 1; i < layer.inputs.size(); ++i) {
    result = add_binary(layer, result, layer.inputs[i]);
  }
  return result;
}

void add_gradient(Backward& backward, const Node& node, std::int32_t dy) {
  backward.pass(dy, node.inputs[0]);
  if (node.op == "add") {
    backward.pass(dy, node.inputs[1]);
  } else {
    backward.emit("reduce_sum", {dy}, {node.inputs[1]}, {{"scale", {node.number("alpha")}}});
  }
}

void multiply_gradient(Backward& backward, const Node& node, std::int32_t dy) {
  const Tensors& in = node.inputs;
  backward.emit(node.op, {dy, in[1]}, {in[0]});
  if (node.op == "multiply") {
    const bool broadcasts = backward.shape(in[0]) != backward.shape(in[1]);
    backward.emit(broadcasts ? "multiply_backward" : "multiply", {dy, in[0]}, {in[1]});
  } else {
    backward.emit("reduce_sum", {dy, in[0]}, {in[1]}, {{"scale", {1}}});
  }
}

void divide_gradient(Backward& backward, const Node& node, std::int32_t dy) {
  const Tensors& in = node.inputs;
  const std::int32_t da = backward.compute(node.op, {dy, in[1]}, dy, in);
  backward.pass(da, in[0]);
  backward.emit("reduce_sum", {da, node.outputs[0]}, {in[1]}, {{"scale", {-1}}});
}

std::int32_t build_where(Layer& layer) {
  return add_binary(layer, layer.inputs[0], layer.inputs[1],
                    {{"invert", {layer.number("invert")}}});
}

/// The condition's gradient is zero, but what it depends on must still get one.
void where_gradient(Backward& backward, const Node& node, std::int32_t dy) {
  const Tensors& in = node.inputs;
  backward.emit(node.op, {dy, in[1]}, {in[0]}, node.attributes);
  backward.emit("reduce_sum", {dy}, {in[1]}, {{"scale", {0}}});
}

OpDef where() {
  return {.name = "where",
          .about = "The first input where the second is above 0, or with `invert` where it is not. "
                   "Elsewhere 0, even for an infinity. A size of 1 is broadcast",
          .arguments = {{"invert", Type::flag, false}},
          .least_inputs = 2,
          .most_inputs = 2,
          .build = build_where,
          .gradient = where_gradient,
          .nodes = {{"broadcast_where",
                     "a, b",
                     "0 where b ≤ 0, or with `invert` where b > 0; elsewhere a",
                     {"invert"},
                     selects}},
          .samples = {
              "constant: {shape: [in, 1, in_w - 2], value: 1}, pad: {name: b, after: [0, 0, 2]}, "
              "where: {from: [input, b]}",
              "conv: {out: 1, kernel: 1}, sigmoid, slice: {axis: height, size: in_h - 4}, "
              "pad: {name: b, before: [0, 2, 0], value: -1}, where: {from: [input, b], invert: "
              "true}"}};
}

std::int32_t build_prelu(Layer& layer) {
  const Shape x = layer.input_shape();
  const std::int32_t slope = layer.add_operand(
      Purpose::operand, layer.has("shape") ? layer.shape("shape") : Shape{1, x.c}, 0.25);
  if (broadcast(layer, layer.inputs[0], slope) != x) {
    layer.fail("its slopes may not be larger than its input.");
  }
  return layer.add_node("prelu", {layer.inputs[0], slope}, x);
}

void prelu_gradient(Backward& backward, const Node& node, std::int32_t dy) {
  const Tensors& in = node.inputs;
  const std::int32_t negative =
      backward.compute("clip", {in[0]}, in[0], {in[1]}, {{"min", {-largest}}, {"max", {0}}});
  backward.emit("reduce_sum", {dy, negative}, {in[1]}, {{"scale", {1}}});
  backward.emit("prelu_backward", {dy, in[0], in[1]}, {in[0]});
}

std::int32_t build_reduce(Layer& layer) {
  const Shape x = layer.input_shape();
  Shape y = layer.shape("to");
  for (const auto size : {&Shape::c, &Shape::h, &Shape::w}) {
    if (y.*size != 1 && y.*size != x.*size) {
      layer.fail(fmt::format("each size of to must be 1 or that of {}.", to_string(x)));
    }
  }
  y.n = x.n;
  const double share = static_cast<double>(y.elements()) / static_cast<double>(x.elements());
  return layer.add_node("reduce_sum", layer.inputs, y,
                        {{"scale", {layer.number("by") == 0 ? 1 : share}}});
}

std::int32_t build_expand(Layer& layer) {
  const Shape x = layer.input_shape();
  const Shape y = layer.shape("to");
  for (const auto size : {&Shape::c, &Shape::h, &Shape::w}) {
    if (x.*size != 1 && y.*size != x.*size) {
      layer.fail(fmt::format("only the sizes of 1 in {} can grow.", to_string(x)));
    }
  }
  return layer.expanded(layer.inputs[0], y, true);
}

/// Each of the two is the other's gradient.
void adjoint(Backward& backward, const Node& node, std::int32_t dy) {
  backward.emit(node.op == "expand" ? "reduce_sum" : "expand", {dy}, node.inputs, node.attributes);
}

OpDef binary(OpDef def) {
  def.about = "From left to right. A size of 1 is broadcast";
  def.least_inputs = 2;
  def.most_inputs = any_number;
  def.build = build_binary;
  return def;
}

} // namespace

std::vector<OpDef> arithmetic() {
  return {
      binary({.name = "add",
              .gradient = add_gradient,
              .nodes = {{"add", "a, b", "a + b", {}, minor | passes_offset},
                        {"broadcast_add", "a, b", "a + `alpha` × b", {"alpha"}}},
              .samples = {"sigmoid: {name: b}, add: {from: [input, b, b]}",
                          "parameter: {name: b, shape: [in, 1, in_w]}, add: {from: [b, input]}"}}),
      binary({.name = "subtract",
              .samples = {"reduce: {name: b, to: [1, in_h, in_w], by: mean}, sigmoid: {name: c}, "
                          "subtract: {from: [c, input]}"}}),
      binary(
          {.name = "multiply",
           .gradient = multiply_gradient,
           .nodes = {{"multiply", "a, b",
                      "a × b, where b has a's shape or a height and width of 1"},
                     {"multiply_backward", "dy, a", "the gradient of such a small b"},
                     {"broadcast_multiply", "a, b", "a × b"}},
           .samples = {"sigmoid: {name: b}, multiply: {from: [input, b]}",
                       "mean: {name: b}, multiply: {from: [b, input]}",
                       "parameter: {name: b, shape: [in, 1, 1]}, multiply: {from: [input, b]}"}}),
      binary({.name = "divide",
              .gradient = divide_gradient,
              .nodes = {{"broadcast_divide", "a, b", "a / b", {}, needs_positive}},
              .samples =
                  {"conv: {out: 1, kernel: 1}, tanh, exp: {name: b}, divide: {from: [input, b]}"}}),
      where(),
      {.name = "prelu",
       .about = "Its slopes start at 0.25. By default there is one for each channel",
       .arguments = {optional("shape", Type::shape), optional("tie", Type::names)},
       .build = build_prelu,
       .gradient = prelu_gradient,
       .nodes = {{"prelu", "x, slope", "y"}, {"prelu_backward", "dy, x, slope", "dx"}},
       .amp = AmpClass::half,
       .kinks = [](const Node&) { return Kinks(); },
       .samples = {"prelu"}},
      {.name = "reduce",
       .about = "Along the axes that are 1 in `to`",
       .arguments = {{"to", Type::shape}, choice("by", {"sum", "mean"})},
       .build = build_reduce,
       .gradient = adjoint,
       .nodes =
           {{"reduce_sum",
             "x, optional factor of x's shape",
             "`scale` × the sum of x × factor, along the axes on which the output has a size of 1",
             {"scale"}}},
       .samples = {"reduce: {to: [in, in_h, 1]}"}},
      {.name = "expand",
       .about = "Repeats its input along the axes that are 1, the batch included",
       .arguments = {{"to", Type::shape}},
       .build = build_expand,
       .gradient = adjoint,
       .nodes = {{"expand", "x", "`scale` × x, broadcast to the output's shape", {"scale"}}},
       .samples = {"mean: {over: height}, expand: {to: [in, 2, in_w]}"}}};
}

} // namespace bh::host::ops
