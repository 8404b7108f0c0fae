// Batch, layer, RMS and group norm, and softmax.
#include "ops/families.hpp"

#include <fmt/format.h>

namespace bh::host::ops {
namespace {

std::int32_t build_batch_norm(Layer& layer) {
  const Shape x = layer.input_shape();
  const double eps = layer.number("eps");
  const double momentum = layer.number("momentum");
  Tensors operands = layer.inputs;
  for (const Purpose purpose :
       {Purpose::gamma, Purpose::beta, Purpose::running_mean, Purpose::running_variance}) {
    operands.push_back(layer.add_variable(purpose, {1, x.c}));
  }
  if (!layer.training) {
    return layer.add_node("batch_norm_inference", operands, x, {{"eps", {eps}}});
  }
  if (x.pixels() == 1) {
    layer.fail("batch norm cannot train on one value per channel. Use a larger batch or input.");
  }
  const std::int32_t y =
      layer.add_node("batch_norm", operands, x, {{"eps", {eps}}, {"momentum", {momentum}}});
  layer.add_output({".mean", {1, x.c}, BH_F32, BH_CHANNELS});
  layer.add_output({".invstd", {1, x.c}, BH_F32, BH_CHANNELS});
  Tensors& outputs = layer.graph.nodes.back().outputs;
  outputs.insert(outputs.end(), {operands[3], operands[4]});
  return y;
}

void batch_norm_gradient(Backward& backward, const Node& node, std::int32_t dy) {
  if (node.op != "batch_norm") {
    node.refuse("it has no gradient");
  }
  const Tensors& in = node.inputs;
  backward.emit("batch_norm_backward", {dy, in[0], in[1], node.outputs[1], node.outputs[2]},
                {in[0], in[1], in[2]});
}

/// Layer, RMS and group norm, which keep no statistics between steps.
std::int32_t build_norm(Layer& layer) {
  const Shape x = layer.input_shape();
  const bool centres = layer.def.name != "rms_norm";
  Attributes attributes{{"eps", {layer.number("eps")}}};
  Shape saved{x.n, 1, x.h, x.w};
  if (layer.def.name == "group_norm") {
    saved = {x.n, layer.size("groups")};
    attributes["groups"] = {static_cast<double>(saved.c)};
    if (x.c % saved.c != 0) {
      layer.fail(fmt::format("{} groups do not divide {} channels.", saved.c, x.c));
    }
  }
  Tensors operands = layer.inputs;
  if (layer.number("affine") != 0) {
    operands.push_back(layer.add_variable(Purpose::gamma, {1, x.c}));
    if (centres && layer.number("bias") != 0) {
      operands.push_back(layer.add_variable(Purpose::beta, {1, x.c}));
    }
  }
  const std::int32_t y = layer.add_node(layer.def.name, operands, x, attributes);
  if (centres) {
    layer.add_output({".mean", saved, BH_F32, BH_PLAIN});
  }
  layer.add_output({".invstd", saved, BH_F32, BH_PLAIN});
  return y;
}

void norm_gradient(Backward& backward, const Node& node, std::int32_t dy) {
  Tensors operands{dy, node.inputs[0]};
  operands.insert(operands.end(), node.outputs.begin() + 1, node.outputs.end());
  if (node.inputs.size() > 1) {
    operands.push_back(node.inputs[1]);
  }
  Attributes attributes = node.attributes;
  attributes.erase("eps");
  backward.emit(node.op + "_backward", operands, node.inputs, attributes);
}

OpDef norm(const std::string& name, const std::string& about, const Names& samples) {
  OpDef def{.name = name,
            .about = about,
            .arguments = {{"eps", Type::real, 1e-5, 1e-30, 1},
                          {"affine", Type::flag, true},
                          {"bias", Type::flag, true}},
            .build = build_norm,
            .gradient = norm_gradient,
            .nodes = {{name, "x, optional gamma, optional beta", "y, mean, invstd", {"eps"}},
                      {name + "_backward", "dy, x, mean, invstd, optional gamma",
                       "dx, and dgamma and dbeta if there are such"}},
            .amp = AmpClass::fp32_at_o1,
            .samples = samples};
  if (name == "rms_norm") {
    def.arguments.pop_back();
    def.nodes = {{name, "x, optional gamma", "y, 1/√(mean square + eps)", {"eps"}},
                 {name + "_backward", "dy, x, that factor, optional gamma", "dx, optional dgamma"}};
  } else if (name == "group_norm") {
    def.arguments.insert(def.arguments.begin(), {"groups"});
    def.nodes[0].attributes.emplace_back("groups");
    def.nodes[1].attributes.emplace_back("groups");
  }
  def.arguments.push_back(optional("tie", Type::names));
  return def;
}

std::int32_t build_softmax(Layer& layer) {
  return layer.add_node(layer.def.name, layer.inputs, layer.input_shape());
}

OpDef softmax(const std::string& name) {
  return {.name = name,
          .about = "Over the channels",
          .build = build_softmax,
          .gradient = gradient_from_output,
          .nodes = {{name, "x", "y, over the channels"}, {name + "_backward", "dy, y", "dx"}},
          .amp = AmpClass::fp32_at_o1,
          .samples = {name}};
}

} // namespace

std::vector<OpDef> normalisations() {
  const std::string operands = "x, gamma, beta, running mean, running variance";
  return {{.name = "batch_norm",
           .about = "It starts with gamma 1 and beta 0",
           .arguments = {{"eps", Type::real, 1e-5, 1e-30, 1},
                         {"momentum", Type::real, 0.1, 0, 1},
                         optional("tie", Type::names)},
           .build = build_batch_norm,
           .gradient = batch_norm_gradient,
           .nodes = {{"batch_norm",
                      operands,
                      "y, mean, 1/√(variance + eps), and both running statistics, in place",
                      {"eps", "momentum"}},
                     {"batch_norm_inference", operands, "y", {"eps"}},
                     {"batch_norm_backward", "dy, x, gamma, mean, 1/√(variance + eps)",
                      "dx, dgamma, dbeta"}},
           .fp32_variables = true,
           .samples = {"batch_norm: {eps: 0.01, momentum: 0.25}"}},
          norm("layer_norm", "Over the channels of each pixel or token",
               {"conv: {out: in + 4, kernel: 1}, layer_norm",
                "conv: {out: 6, kernel: 1}, layer_norm: {affine: false}"}),
          norm("rms_norm", "Likewise", {"conv: {out: in + 4, kernel: 1}, rms_norm: {eps: 0.001}"}),
          norm("group_norm", "With `groups: in` it is instance norm",
               {"conv: {out: 3 * in, kernel: 1}, group_norm: {groups: 3}",
                "group_norm: {groups: in, bias: false}"}),
          softmax("softmax"),
          softmax("log_softmax")};
}

} // namespace bh::host::ops
