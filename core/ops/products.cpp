// Convolutions and linear layers.
#include "ops/families.hpp"

#include <fmt/format.h>

namespace bh::host::ops {
namespace {

/// The input, a filter and, if the layer wants one, a bias.
Tensors product_operands(Layer& layer, const Shape& filter, std::int64_t out) {
  Tensors operands{layer.inputs[0], layer.add_variable(Purpose::weight, filter)};
  if (layer.number("bias") != 0) {
    operands.push_back(layer.add_variable(Purpose::bias, {1, out}, filter));
  }
  return operands;
}

/// What a convolution and a transposed one have in common.
struct Convolution {
  explicit Convolution(const Layer& layer)
      : kernel(layer.pair("kernel")), stride(layer.pair("stride")), pad(layer.pair("pad")),
        dilation(layer.pair("dilation")), in(layer.input_shape().c), out(layer.size("out")),
        groups(layer.size("groups")) {
    if (in % groups != 0 || out % groups != 0) {
      layer.fail(
          fmt::format("{} groups do not divide {} channels in and {} out.", groups, in, out));
    }
  }

  Pair span() const { return {(kernel.h - 1) * dilation.h + 1, (kernel.w - 1) * dilation.w + 1}; }

  Attributes attributes() const {
    Attributes all{
        {"stride", attribute(stride)}, {"pad", attribute(pad)}, {"dilation", attribute(dilation)}};
    if (groups > 1) {
      all["groups"] = {static_cast<double>(groups)};
    }
    return all;
  }

  Pair kernel;
  Pair stride;
  Pair pad;
  Pair dilation;
  std::int64_t in;
  std::int64_t out;
  std::int64_t groups;
};

std::int32_t build_conv(Layer& layer) {
  const Convolution conv(layer);
  Shape y = layer.slide(conv.span(), conv.stride, conv.pad);
  y.c = conv.out;
  const Shape filter{conv.out, conv.in / conv.groups, conv.kernel.h, conv.kernel.w};
  return layer.add_node("conv", product_operands(layer, filter, conv.out), y, conv.attributes());
}

std::int32_t build_conv_transpose(Layer& layer) {
  const Convolution conv(layer);
  const Shape x = layer.input_shape();
  const Pair extra = layer.pair("output_pad");
  const Shape y{x.n, conv.out, (x.h - 1) * conv.stride.h + conv.span().h - 2 * conv.pad.h + extra.h,
                (x.w - 1) * conv.stride.w + conv.span().w - 2 * conv.pad.w + extra.w};
  if (extra.h >= conv.stride.h || extra.w >= conv.stride.w) {
    layer.fail("output_pad must be less than the stride.");
  }
  if (y.h < 1 || y.w < 1 || std::max(y.h, y.w) > 1 << 24) {
    layer.fail(fmt::format("its output would have {}x{} pixels.", y.h, y.w));
  }
  const Shape filter{conv.in, conv.out / conv.groups, conv.kernel.h, conv.kernel.w};
  return layer.add_node("conv_transpose", product_operands(layer, filter, conv.out), y,
                        conv.attributes());
}

std::int32_t build_linear(Layer& layer) {
  const Shape x = layer.input_shape();
  const std::int64_t out = layer.size("out");
  if (layer.number("flatten") == 0) {
    return layer.add_node("conv", product_operands(layer, {out, x.c}, out), {x.n, out, x.h, x.w},
                          {{"stride", {1, 1}}, {"pad", {0, 0}}, {"dilation", {1, 1}}});
  }
  return layer.add_node("linear", product_operands(layer, {out, x.c, x.h, x.w}, out), {x.n, out});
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

/// In all three passes, each pixel on one side meets the whole filter: of y or, in a transposed
/// convolution, of x.
std::int64_t product_macs(const Graph& graph, const Node& node) {
  const bool of_weights = node.op.ends_with("_weights");
  const bool forward = node.phase == BH_FORWARD;
  const Tensor& y = forward ? graph.output(node, 0) : graph.input(node, 0);
  const Tensor& x = forward      ? graph.input(node, 0)
                    : of_weights ? graph.input(node, 1)
                                 : graph.output(node, 0);
  const Tensor& filter = of_weights ? graph.output(node, 0) : graph.input(node, 1);
  return (node.op.starts_with("conv_transpose") ? x : y).shape.pixels() * filter.shape.elements();
}

OpDef product(OpDef def, const Names& attributes) {
  def.gradient = product_gradient;
  def.amp = AmpClass::half;
  def.arguments.insert(def.arguments.end(),
                       {optional("init", Type::initialiser),
                        optional("bias_init", Type::initialiser), optional("tie", Type::names)});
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
  const Names window{"stride", "pad", "dilation", "groups"};
  const std::vector<Argument> conv{{"out"},
                                   {"kernel", Type::pair},
                                   {"stride", Type::pair, 1},
                                   {"pad", Type::pair, 0, 0},
                                   {"dilation", Type::pair, 1},
                                   {"groups", Type::size, 1},
                                   {"bias", Type::flag, false}};
  std::vector<Argument> transposed = conv;
  transposed.push_back({"output_pad", Type::pair, 0, 0});
  return {
      product({.name = "conv", .arguments = conv, .build = build_conv, .samples = conv_samples()},
              window),
      product({.name = "conv_transpose",
               .arguments = transposed,
               .build = build_conv_transpose,
               .samples = {"conv_transpose: {out: 3, kernel: 2, stride: 2, bias: true}",
                           "conv_transpose: {out: in, groups: in, kernel: [3, 4], stride: [1, 2], "
                           "pad: [2, 1], dilation: [2, 1], output_pad: [0, 1]}"}},
              window),
      product({.name = "linear",
               .about = "Without `flatten` it works on each pixel or token, as a 1x1 `conv`",
               .arguments = {{"out"}, {"bias", Type::flag, true}, {"flatten", Type::flag, true}},
               .build = build_linear,
               .nodes = {{"bias_backward", "dy", "dbias"}},
               .samples = {"linear: {out: in + 2}"}},
              {})};
}

} // namespace bh::host::ops
