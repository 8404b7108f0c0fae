// Ops of several activations.
#include "ops/families.hpp"

#include <fmt/format.h>

namespace bh::host::ops {
namespace {

void require_match(const Layer& layer, bool in_channels_too) {
  const Tensor& first = layer.graph.tensors[layer.inputs[0]];
  for (const std::int32_t index : layer.inputs) {
    const Tensor& other = layer.graph.tensors[index];
    if (other.shape.h != first.shape.h || other.shape.w != first.shape.w ||
        (in_channels_too && other.shape.c != first.shape.c)) {
      layer.fail(fmt::format("cannot join {} ({}) and {} ({}).", first.name, to_string(first.shape),
                             other.name, to_string(other.shape)));
    }
  }
}

std::int32_t build_add(Layer& layer) {
  require_match(layer, true);
  std::int32_t sum = layer.inputs[0];
  for (std::size_t i = 1; i < layer.inputs.size(); ++i) {
    sum = layer.add_node("add", {sum, layer.inputs[i]}, layer.input_shape());
  }
  return sum;
}

void add_gradient(Backward& backward, const Node& node, std::int32_t dy) {
  backward.pass(dy, node.inputs[0]);
  backward.pass(dy, node.inputs[1]);
}

/// The smaller factor comes second.
std::int32_t build_multiply(Layer& layer) {
  if (layer.input_shape(0).elements() < layer.input_shape(1).elements()) {
    std::swap(layer.inputs[0], layer.inputs[1]);
  }
  const Shape a = layer.input_shape(0);
  const Shape b = layer.input_shape(1);
  if (layer.inputs.size() > 2 || (b != a && b != Shape{a.n, a.c})) {
    layer.fail(fmt::format("cannot multiply {} by {}. It takes two inputs: of one shape, or one "
                           "with a single value for each channel.",
                           to_string(a), to_string(b)));
  }
  return layer.add_node("multiply", layer.inputs, a);
}

void multiply_gradient(Backward& backward, const Node& node, std::int32_t dy) {
  const Tensors& in = node.inputs;
  const bool broadcasts = backward.shape(in[0]) != backward.shape(in[1]);
  backward.emit("multiply", {dy, in[1]}, {in[0]});
  backward.emit(broadcasts ? "multiply_backward" : "multiply", {dy, in[0]}, {in[1]});
}

std::int32_t build_concat(Layer& layer) {
  require_match(layer, false);
  Shape y = layer.input_shape();
  for (std::size_t i = 1; i < layer.inputs.size(); ++i) {
    y.c += layer.input_shape(i).c;
  }
  return layer.add_node("concat", layer.inputs, y);
}

void concat_gradient(Backward& backward, const Node& node, std::int32_t dy) {
  double offset = 0;
  for (const std::int32_t part : node.inputs) {
    backward.emit("slice", {dy}, {part}, {{"offset", {offset}}});
    offset += static_cast<double>(backward.shape(part).c);
  }
}

} // namespace

std::vector<OpDef> joins() {
  return {
      {.name = "add",
       .joins = true,
       .build = build_add,
       .gradient = add_gradient,
       .nodes = {{"add", "a, b", "a + b", {}, minor | passes_offset}},
       .samples = {"sigmoid: {name: b}, add: {from: [input, b, b]}"}},
      {.name = "multiply",
       .about = "Of two inputs. One may have a height and width of 1",
       .joins = true,
       .build = build_multiply,
       .gradient = multiply_gradient,
       .nodes = {{"multiply", "a, b", "a × b, where b has a's shape or a height and width of 1"},
                 {"multiply_backward", "dy, a", "the gradient of such a small b"}},
       .samples = {"sigmoid: {name: b}, multiply: {from: [input, b]}",
                   "mean: {name: b}, multiply: {from: [b, input]}"}},
      {.name = "concat",
       .about = "It joins channels",
       .joins = true,
       .build = build_concat,
       .gradient = concat_gradient,
       .nodes = {{"concat", "two tensors or more", "their channels, joined", {}, selects | minor},
                 {"slice",
                  "x",
                  "the output's count of channels, from `offset`",
                  {"offset"},
                  selects | minor}},
       .samples = {"conv: {name: b, out: 2, kernel: 1}, concat: {from: [b, input, b]}"}}};
}

} // namespace bh::host::ops
