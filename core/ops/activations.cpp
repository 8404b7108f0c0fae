// Element-wise functions of one tensor.
#include "ops/families.hpp"

namespace bh::host::ops {
namespace {

/// Each argument becomes an attribute.
std::int32_t build_activation(Layer& layer) {
  Attributes attributes;
  for (const Argument& argument : layer.def.arguments) {
    attributes[argument.name] = {layer.number(argument.name)};
  }
  return layer.add_node(layer.def.name, layer.inputs, layer.input_shape(), attributes);
}

/// Completes a definition. Unless that says otherwise, its backward node reads dy and x.
OpDef activation(OpDef def, unsigned traits = 0) {
  const Names attributes = to_vector(def.arguments, &Argument::name);
  const char* reads = def.gradient == gradient_from_output ? "dy, y" : "dy, x";
  def.nodes = {{def.name, "x", "y", attributes, traits},
               {def.name + "_backward", reads, "dx", attributes, traits & ~rectifies}};
  def.build = def.build != nullptr ? def.build : build_activation;
  def.gradient = def.gradient != nullptr ? def.gradient : gradient_from_input;
  if (def.samples.empty()) {
    def.samples = {def.name};
  }
  return def;
}

std::int32_t build_clip(Layer& layer) {
  if (layer.number("min") >= layer.number("max")) {
    layer.fail("min must be less than max.");
  }
  return build_activation(layer);
}

std::int32_t build_hard_sigmoid(Layer& layer) {
  if (layer.number("alpha") <= 0) {
    layer.fail("alpha must be above 0.");
  }
  return build_activation(layer);
}

Kinks kink_at_zero(const Node& /*node*/) { return {}; }

Kinks clip_kinks(const Node& node) { return {node.number("min"), node.number("max")}; }

Kinks hard_sigmoid_kinks(const Node& node) {
  const double alpha = node.number("alpha");
  return {-node.number("beta") / alpha, (1 - node.number("beta")) / alpha};
}

Kinks hard_swish_kinks(const Node& /*node*/) { return {-3, 3}; }

} // namespace

std::vector<OpDef> activations() {
  std::vector<OpDef> all;
  const auto add = [&](OpDef def, unsigned traits = 0) {
    all.push_back(activation(std::move(def), traits));
  };
  add({.name = "relu", .gradient = gradient_from_output, .kinks = kink_at_zero},
      selects | minor | rectifies | flat_when_off);
  add({.name = "leaky_relu",
       .arguments = {real("negative_slope", 0.01)},
       .kinks = kink_at_zero,
       .samples = {"leaky_relu: {negative_slope: 0.2}"}},
      rectifies);
  add({.name = "clip",
       .arguments = {real("min", -largest), real("max", largest)},
       .build = build_clip,
       .kinks = clip_kinks,
       .samples = {"clip: {min: -0.125, max: 0.75}"}},
      selects | rectifies | flat_when_off);
  add({.name = "elu",
       .about = "`scale` multiplies the result, as in SELU",
       .arguments = {real("alpha", 1), real("scale", 1)},
       .kinks = kink_at_zero,
       .samples = {"elu: {alpha: 1.5, scale: 0.75}"}});
  add({.name = "gelu",
       .about = "x times the normal distribution function, or its approximation by tanh",
       .arguments = {choice("approximate", {"none", "tanh"})},
       .samples = {"gelu", "gelu: {approximate: tanh}"}},
      rectifies);
  add({.name = "sigmoid"});
  add({.name = "tanh"});
  add({.name = "silu"}, rectifies);
  add({.name = "mish"}, rectifies);
  add({.name = "softplus", .amp = AmpClass::fp32_at_o1});
  add({.name = "hard_sigmoid",
       .about = "`alpha` × x + `beta`, clipped to 0 and 1",
       .arguments = {real("alpha", 1.0 / 6), real("beta", 0.5)},
       .build = build_hard_sigmoid,
       .kinks = hard_sigmoid_kinks,
       .samples = {"hard_sigmoid: {alpha: 0.6, beta: 0.4}"}},
      flat_when_off);
  add({.name = "hard_swish", .kinks = hard_swish_kinks}, rectifies | flat_when_off);
  add({.name = "affine",
       .about = "`scale` × x + `shift`",
       .arguments = {real("scale", 1), real("shift", 0)},
       .samples = {"affine: {scale: -0.75, shift: 0.5}"}});
  add({.name = "erf"});
  add({.name = "exp", .amp = AmpClass::fp32_at_o1, .samples = {"tanh, exp"}});
  add({.name = "log", .amp = AmpClass::fp32_at_o1, .samples = {"tanh, exp, log"}}, needs_positive);
  add({.name = "power",
       .arguments = {real("exponent", 2)},
       .amp = AmpClass::fp32_at_o1,
       .samples = {"tanh, exp, power: {exponent: -0.5}"}},
      needs_positive);
  return all;
}

} // namespace bh::host::ops
