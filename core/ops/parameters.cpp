// Layers whose result comes from a variable.
#include "ops/families.hpp"

namespace bh::host::ops {
namespace {

std::int32_t build_operand(Layer& layer) {
  return layer.add_operand(layer.def.name == "constant" ? Purpose::constant : Purpose::operand,
                           layer.shape("shape"), layer.number("value"));
}

std::int32_t build_embedding(Layer& layer) {
  const Shape tokens = layer.input_shape();
  if (layer.graph.tensors[layer.inputs[0]].dtype != BH_I32) {
    layer.fail("its input must be one of the model's inputs of tokens.");
  }
  const Shape shape{layer.size("count"), layer.size("out")};
  if (const std::int64_t needed = layer.assembly.vocabularies.at(layer.inputs[0]);
      shape.n < needed) {
    layer.fail("count must be at least the input's vocabulary, " + std::to_string(needed) + ".");
  }
  const std::size_t count = layer.assembly.variables.size();
  const std::int32_t table = layer.add_variable(Purpose::weight, shape);
  if (!layer.has("init") && layer.assembly.variables.size() > count) {
    layer.assembly.variables.back().initialiser = {Initialiser::Kind::normal, 1};
  }
  return layer.add_node("embedding", {layer.inputs[0], table},
                        {tokens.n, shape.c, tokens.h, tokens.w});
}

void embedding_gradient(Backward& backward, const Node& node, std::int32_t dy) {
  backward.emit("embedding_backward", {dy, node.inputs[0]}, {node.inputs[1]});
}

} // namespace

std::vector<OpDef> parameters() {
  return {
      {.name = "embedding",
       .about = "A table of `count` rows, which starts normal with a deviation of 1",
       .arguments =
           {{"count"}, {"out"}, optional("init", Type::initialiser), optional("tie", Type::names)},
       .takes_indices = true,
       .build = build_embedding,
       .gradient = embedding_gradient,
       .nodes = {{"embedding", "tokens, table", "each token's row, as the channels", {}, selects},
                 {"embedding_backward", "dy, tokens", "dtable"}},
       .samples =
           {"embedding: {name: b, from: tokens, count: 9, out: in}, add: {from: [input, b]}"}},
      {.name = "parameter",
       .about = "A trained tensor, the same for all samples. It starts as `value`, or by `init`",
       .arguments = {{"shape", Type::shape},
                     real("value", 0),
                     optional("init", Type::initialiser),
                     optional("tie", Type::names)},
       .least_inputs = 0,
       .most_inputs = 0,
       .build = build_operand,
       .samples =
           {"parameter: {name: b, shape: [1, in_h, 1], init: 0.5}, subtract: {from: [input, b]}"}},
      {.name = "constant",
       .about = "Likewise, but not trained",
       .arguments = {{"shape", Type::shape}, real("value", 0)},
       .least_inputs = 0,
       .most_inputs = 0,
       .build = build_operand,
       .samples = {
           "constant: {name: b, shape: [in, 1, 1], value: 1.5}, divide: {from: [input, b]}"}}};
}

} // namespace bh::host::ops
