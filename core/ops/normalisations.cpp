// Batch norm and softmax.
#include "ops/families.hpp"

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

std::int32_t build_softmax(Layer& layer) {
  return layer.add_node("softmax", layer.inputs, layer.input_shape());
}

} // namespace

std::vector<OpDef> normalisations() {
  const std::string operands = "x, gamma, beta, running mean, running variance";
  return {{.name = "batch_norm",
           .about = "It starts with gamma 1 and beta 0",
           .arguments = {{"eps", Type::real, 1e-5, 1e-30, 1}, {"momentum", Type::real, 0.1, 0, 1}},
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
          {.name = "softmax",
           .about = "Over the channels",
           .build = build_softmax,
           .gradient = gradient_from_output,
           .nodes = {{"softmax", "x", "y, over the channels"}, {"softmax_backward", "dy, y", "dx"}},
           .amp = AmpClass::fp32_at_o1,
           .samples = {"softmax"}}};
}

} // namespace bh::host::ops
