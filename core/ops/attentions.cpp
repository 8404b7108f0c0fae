// Products of activations. Each row of an image is a matrix of its own: its pixels or tokens are
// the matrix's rows, and the channels its columns.
#include "ops/families.hpp"

#include <fmt/format.h>

namespace bh::host::ops {
namespace {

Attributes transposes(bool a, bool b) {
  return {{"transpose_a", {a ? 1.0 : 0.0}}, {"transpose_b", {b ? 1.0 : 0.0}}};
}

std::int32_t build_matmul(Layer& layer) {
  layer.match_batches();
  Shape a = layer.input_shape(0);
  Shape b = layer.input_shape(1);
  const bool transposes_a = layer.number("transpose_a") != 0;
  const bool transposes_b = layer.number("transpose_b") != 0;
  if (transposes_a) {
    std::swap(a.c, a.w);
  }
  if (transposes_b) {
    std::swap(b.c, b.w);
  }
  if (a.h != b.h || a.c != b.w) {
    layer.fail(fmt::format("cannot multiply {} matrices of {}x{} by {} of {}x{}.", a.h, a.w, a.c,
                           b.h, b.w, b.c));
  }
  return layer.add_node("matmul", layer.inputs, {a.n, b.c, a.h, a.w},
                        transposes(transposes_a, transposes_b));
}

void matmul_gradient(Backward& backward, const Node& node, std::int32_t dy) {
  const std::int32_t a = node.inputs[0];
  const std::int32_t b = node.inputs[1];
  const bool ta = node.number("transpose_a") != 0;
  const bool tb = node.number("transpose_b") != 0;
  backward.emit("matmul", ta ? Tensors{b, dy} : Tensors{dy, b}, {a},
                ta ? transposes(tb, true) : transposes(false, !tb));
  backward.emit("matmul", tb ? Tensors{dy, a} : Tensors{a, dy}, {b},
                tb ? transposes(true, ta) : transposes(!ta, false));
}

std::int64_t matmul_macs(const Graph& graph, const Node& node) {
  const Shape& a = graph.input(node, 0).shape;
  return graph.output(node, 0).shape.elements() * (node.number("transpose_a") != 0 ? a.w : a.c);
}

/// An even number of inputs ends in a mask.
std::int32_t build_attention(Layer& layer) {
  layer.match_batches();
  const std::size_t count = layer.inputs.size();
  const std::int64_t heads = layer.size("heads");
  Shape q = layer.input_shape();
  if (q.c % (count < 3 ? 3 * heads : heads) != 0) {
    layer.fail(fmt::format("{} channels do not make {}{} heads.", q.c,
                           count < 3 ? "q, k and v of " : "", heads));
  }
  q.c /= count < 3 ? 3 : 1;
  const Shape k = count < 3 ? q : layer.input_shape(1);
  if (k != Shape{q.n, q.c, q.h, k.w} || (count >= 3 && layer.input_shape(2) != k)) {
    layer.fail("k and v must have one shape, and q may differ from it only in its width.");
  }
  for (std::size_t i = 0; i < count; ++i) {
    const bool is_mask = count % 2 == 0 && i + 1 == count;
    if ((layer.graph.tensors[layer.inputs[i]].dtype == BH_I32) != is_mask ||
        (is_mask && layer.input_shape(i) != Shape{k.n, 1, 1, k.w})) {
      layer.fail(
          fmt::format("it takes qkv, or q, k and v, and then perhaps a mask of {} keys.", k.w));
    }
  }
  const std::int64_t head_size = q.c / heads;
  if (head_size > 256) {
    layer.fail("a head may have 256 channels at most.");
  }
  const double scale = layer.has("scale") ? layer.number("scale") : 1 / std::sqrt(head_size);
  const std::int32_t y = layer.add_node("attention", layer.inputs, q,
                                        {{"heads", {static_cast<double>(heads)}},
                                         {"scale", {scale}},
                                         {"causal", {layer.number("causal")}}});
  layer.add_output({".lse", {q.n, heads, q.h, q.w}, BH_F32, BH_PLAIN});
  return y;
}

void attention_gradient(Backward& backward, const Node& node, std::int32_t dy) {
  Tensors operands{dy, node.outputs[0], node.outputs[1]};
  operands.insert(operands.end(), node.inputs.begin(), node.inputs.end());
  backward.emit("attention_backward", operands,
                {node.inputs.begin(), node.inputs.begin() + (node.inputs.size() < 3 ? 1 : 3)},
                node.attributes);
}

/// Two products forward and four backward, without the scores that backward computes again. A
/// causal one counts half.
std::int64_t attention_macs(const Graph& graph, const Node& node) {
  const bool forward = node.phase == BH_FORWARD;
  const std::size_t first = forward ? 0 : 3;
  const Shape& y = (forward ? graph.output(node, 0) : graph.input(node, 0)).shape;
  const std::int64_t keys =
      graph.input(node, node.inputs.size() - first < 3 ? first : first + 1).shape.w;
  return y.elements() * keys * (forward ? 2 : 4) / (node.number("causal") != 0 ? 2 : 1);
}

} // namespace

std::vector<OpDef> attentions() {
  const Names attributes{"heads", "scale", "causal"};
  return {
      {.name = "attention",
       .about = "Among the tokens along the width. Its input holds q, k and v in its channels, or "
                "`from` names the three. A mask may follow",
       .arguments =
           {{"heads"},
            {"causal", Type::flag, false},
            {.name = "scale", .type = Type::real, .least = 1e-30, .most = 1e6, .optional = true}},
       .most_inputs = 4,
       .takes_indices = true,
       .build = build_attention,
       .gradient = attention_gradient,
       .nodes = {{"attention", "qkv, or q, k, v; optional mask", "y, log-sum-exp", attributes,
                  rounds_inside, attention_macs},
                 {"attention_backward", "dy, y, log-sum-exp, and the forward inputs",
                  "dqkv, or dq, dk, dv", attributes, rounds_inside, attention_macs}},
       .amp = AmpClass::half,
       .samples =
           {"reshape: {to: [in, 1, in_h * in_w]}, conv: {out: 96, kernel: 1}, attention: {heads: "
            "2, causal: true}",
            "conv: {name: k, out: 15, kernel: 1}, sigmoid: {name: v}, conv: {name: q, from: input, "
            "out: 15, kernel: [1, 3]}, attention: {from: [q, k, v, mask], heads: 3, scale: 0.3}"}},
      {.name = "matmul",
       .about = "For each sample and row, of matrices whose rows lie along the width and whose "
                "columns are the channels",
       .arguments = {{"transpose_a", Type::flag, false}, {"transpose_b", Type::flag, false}},
       .least_inputs = 2,
       .most_inputs = 2,
       .build = build_matmul,
       .gradient = matmul_gradient,
       .nodes = {{"matmul",
                  "a, b",
                  "a × b, for each n and h, of matrices of W rows and C columns",
                  {"transpose_a", "transpose_b"},
                  0,
                  matmul_macs}},
       .amp = AmpClass::half,
       .samples = {
           "conv: {name: b, out: in, kernel: [1, 3]}, matmul: {from: [input, b], transpose_b: "
           "true}, softmax: {name: p}, matmul: {from: [p, b]}",
           "conv: {name: a, out: 5, kernel: 1}, matmul: {name: b, from: [a, input], transpose_a: "
           "true}, matmul: {from: [b, a], transpose_a: true, transpose_b: true}"}}};
}

} // namespace bh::host::ops
