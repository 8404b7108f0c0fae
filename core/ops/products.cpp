// Convolutions and linear layers.
#include "ops/families.hpp"

#include <fmt/format.h>

namespace bh::host::ops {
namespace {

/// The input, a new filter and, if the layer wants one, a new bias.
Tensors product_operands(Layer& layer, const Shape& filter) {
  const std::int64_t fan_in = filter.c * filter.h * filter.w;
  Tensors operands{layer.inputs[0], layer.add_variable(Purpose::weight, filter, fan_in)};
  if (layer.number("bias") != 0) {
    operands.push_back(layer.add_variable(Purpose::bias, {1, filter.n}, fan_in));
  }
  return operands;
}

std::int32_t build_conv(Layer& layer) {
  const std::int64_t in = layer.input_shape().c;
  const Pair kernel = layer.pair("kernel");
  const Pair stride = layer.pair("stride");
  const Pair pad = layer.pair("pad");
  const Pair dilation = layer.pair("dilation");
  const Pair span{(kernel.h - 1) * dilation.h + 1, (kernel.w - 1) * dilation.w + 1};
  Shape y = layer.slide(span, stride, pad);
  y.c = layer.size("out");
  Attributes attributes{
      {"stride", attribute(stride)}, {"pad", attribute(pad)}, {"dilation", attribute(dilation)}};
  const std::int64_t groups = layer.size("groups");
  if (in % groups != 0 || y.c % groups != 0) {
    layer.fail(fmt::format("{} groups do not divide {} channels in and {} out.", groups, in, y.c));
  }
  if (groups > 1) {
    attributes["groups"] = {static_cast<double>(groups)};
  }
  return layer.add_node("conv", product_operands(layer, {y.c, in / groups, kernel.h, kernel.w}), y,
                        attributes);
}

std::int32_t build_linear(Layer& layer) {
  const Shape x = layer.input_shape();
  const std::int64_t out = layer.size("out");
  return layer.add_node("linear", product_operands(layer, {out, x.c, x.h, x.w}), {x.n, out});
}

/// The weights' gradient comes first, so that a backend can start it on another stream.
void product_gradient(Backward& backward, const Node& node, std::int32_t dy) {
  const Tensors& in = node.inputs;
  backward.emit(node.op + "_backward_weights", {dy, in[0]}, {in[1]}, node.attributes);
  if (in.size() > 2) {
    backward.emit("bias_backward", {dy}, {in[2]});
  }
  backward.emit(node.op + "_backward_data", {dy, in[1]}, {in[0]}, node.attributes);
}

/// In each of the three passes, every output pixel meets the whole filter.
std::int64_t product_macs(const Graph& graph, const Node& node) {
  const Tensor& y = node.phase == BH_FORWARD ? graph.output(node, 0) : graph.input(node, 0);
  const Tensor& filter =
      node.op.ends_with("_weights") ? graph.output(node, 0) : graph.input(node, 1);
  return y.shape.pixels() * filter.shape.elements();
}

OpDef product(OpDef def, const Names& attributes) {
  def.gradient = product_gradient;
  def.amp = AmpClass::half;
  def.nodes.insert(
      def.nodes.begin(),
      {{def.name, "x, filter, optional bias", "y", attributes, 0, product_macs},
       {def.name + "_backward_data", "dy, filter", "dx", attributes, 0, product_macs},
       {def.name + "_backward_weights", "dy, x", "dfilter", attributes, 0, product_macs}});
  return def;
}

/// Windows whose height and width differ. Most differ in one way only, since a backend may take
/// nothing but, say, 3x3 kernels without dilation.
Names conv_samples() {
  Names samples{"conv: {out: 3 * in, kernel: 1}, conv: {out: in, kernel: 1, groups: 3}",
                "conv: {out: in, kernel: 3, pad: 1, groups: in, bias: true}, "
                "conv: {out: in, kernel: 3, pad: 2, dilation: 2, bias: true}"};
  for (const std::string sides : {"[1, 2]", "[2, 1]"}) {
    const bool tall = sides == "[2, 1]";
    const std::string pad = tall ? "[1, 0]" : "[0, 1]";
    samples.insert(
        samples.end(),
        {fmt::format("conv: {{out: in, kernel: 3, pad: {0}}}, "
                     "conv: {{out: 2 * in, kernel: 1, pad: {0}}}, conv: {{out: in / 2, "
                     "groups: in / 2, kernel: {2}, stride: {1}, pad: {3}, dilation: {1}}}",
                     pad, sides, tall ? "[5, 3]" : "[3, 5]", tall ? "[4, 1]" : "[1, 4]"),
         fmt::format("conv: {{out: in, kernel: {2}, pad: {0}}}, "
                     "conv: {{out: in, kernel: 3, stride: {1}, pad: 1}}",
                     pad, sides, tall ? "[3, 1]" : "[1, 3]"),
         fmt::format("conv: {{out: in, kernel: 3, pad: {0}, dilation: {0}}}, "
                     "conv: {{out: in, kernel: 1, stride: {0}}}, "
                     "conv: {{out: in, groups: in, kernel: 3, stride: {0}, pad: 1}}",
                     sides)});
  }
  return samples;
}

} // namespace

std::vector<OpDef> products() {
  return {product({.name = "conv",
                   .arguments = {{"out"},
                                 {"kernel", Type::pair},
                                 {"stride", Type::pair, 1},
                                 {"pad", Type::pair, 0, 0},
                                 {"dilation", Type::pair, 1},
                                 {"groups", Type::size, 1},
                                 {"bias", Type::flag, false}},
                   .build = build_conv,
                   .samples = conv_samples()},
                  {"stride", "pad", "dilation", "groups"}),
          product({.name = "linear",
                   .about = "It flattens its input",
                   .arguments = {{"out"}, {"bias", Type::flag, true}},
                   .build = build_linear,
                   .nodes = {{"bias_backward", "dy", "dbias"}},
                   .samples = {"linear: {out: in + 2}"}},
                  {})};
}

} // namespace bh::host::ops
