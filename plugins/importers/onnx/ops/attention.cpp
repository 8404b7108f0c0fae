#include "importers/onnx/ops/attention.hpp"

#include "importers/onnx/ops/rules.hpp"
#include "importers/onnx/tensors/arithmetic.hpp"

#include <algorithm>
#include <cmath>

namespace bh::importer {
namespace {

/// The one layer of which `from` are the thirds, or else `from` itself.
std::vector<std::size_t> packed(const Layers& layers, const std::vector<std::size_t>& from) {
  const std::int64_t size = layers[from[0]].extent[0];
  for (std::int64_t i = 0; i < 3; ++i) {
    const Layer& part = layers[from[i]];
    const Arguments third{{"axis", "channels"}, {"start", i * size}, {"size", size}, {"step", 1}};
    if (part.kind != "slice" || part.arguments != third || part.from != layers[from[0]].from ||
        layers[part.from[0]].extent[0] != 3 * size) {
      return from;
    }
  }
  return layers[from[0]].from;
}

/// As [batch, heads, tokens, features], where each group of query heads shares a key's and a
/// value's.
Activation by_heads(Call& call, std::size_t i, std::int64_t query_heads) {
  Activation x = call.activation(i);
  const std::int64_t heads = call.whole(i == 0 ? "q_num_heads" : "kv_num_heads", 0);
  Sizes dims = x.dims();
  if (dims.size() == 3) {
    require(heads > 0, "without a number of heads");
    x = transposed(reshaped(x, {dims[0], dims[1], heads, dims[2] / heads}), {0, 2, 1, 3});
    dims = x.dims();
  }
  require(dims.size() == 4 && query_heads % dims[1] == 0, "whose heads do not fit each other");
  const std::int64_t group = i == 0 ? 1 : query_heads / dims[1];
  x = expanded(reshaped(x, {dims[0], dims[1], 1, dims[2], dims[3]}), {group, 1, 1});
  return reshaped(x, {dims[0], dims[1] * group, dims[2], dims[3]});
}

Activation masked_scores(const Call& call, Activation scores, bool causal) {
  if (call.has(3)) {
    const Activation mask = call.activation(3);
    scores = combined("add", scores,
                      mask.type == Type::boolean ? affine(affine(mask, -1, 1), -1e38, 0) : mask);
  }
  if (causal) {
    const Sizes dims = picked(scores.dims(), {2, 3});
    require(count_of(dims) <= 1 << 28, "with a size that is out of range");
    std::vector<float> bias(count_of(dims));
    for (std::int64_t i = 0; i < std::ssize(bias); ++i) {
      bias[i] = i % dims[1] > i / dims[1] ? -1e38F : 0;
    }
    scores = combined("add", scores, lifted(call.graph.layers, Constant(dims, std::move(bias))));
  }
  return scores;
}

Value attention(Call& call) {
  // The first concerns an output that is refused, and AMP decides the second.
  call.ignore({"qk_matmul_output_mode", "softmax_precision"});
  require(!call.has(4) && !call.has(5) && !call.has(6), "with a cache of keys");
  const Activation q = by_heads(call, 0, 0);
  const Activation k = by_heads(call, 1, q.dims()[1]);
  const Activation v = by_heads(call, 2, q.dims()[1]);
  const double scale = call.real("scale", 1 / std::sqrt(q.dims()[3]));
  const double cap = call.real("softcap", 0);
  const bool causal = call.whole("is_causal", 0) != 0;
  require(cap == 0 || (!causal && !call.has(3)), "with both softcap and a mask");
  Activation scores = affine(matmul(q, transposed(k, {0, 1, 3, 2})), scale, 0);
  require(!call.has(3) || call.dims(3).at(call.dims(3).size() - 1) == scores.dims()[3],
          "with a mask of fewer keys");
  std::optional<Activation> y;
  Masking masking{causal};
  using Use = MaskTerm::Use;
  if (cap == 0 &&
      (!call.has(3) ||
       add_masking(call.graph,
                   {call.node.inputs[3],
                    call.input(3).type() == Type::boolean ? Use::hides_where_false : Use::added},
                   scores.view, masking))) {
    y = fused_attention({q, k, v}, scale, masking);
  }
  if (!y) {
    scores = cap != 0 ? affine(affine(scores, 1 / cap, 0).then("tanh"), cap, 0) : scores;
    y = matmul(over_dims(masked_scores(call, scores, causal), {3}, "softmax"), v);
  }
  const Sizes dims = y->dims();
  return call.dims().size() == 4
             ? *y
             : reshaped(transposed(*y, {0, 2, 1, 3}), {dims[0], dims[2], dims[1] * dims[3]});
}

} // namespace

std::optional<Activation> fused_attention(std::array<Activation, 3> qkv, double scale,
                                          const Masking& masking) {
  auto& [q, k, v] = qkv;
  for (Activation* x : {&q, &k}) {
    for (; x->layer().kind == "affine" && x->layer().get<double>("shift") == 0;
         x->index = x->layer().from[0]) {
      scale *= x->layer().get<double>("scale");
    }
  }
  const Sizes lead_sizes = followed_by(picked(q.dims(), dim_range(0, q.rank() - 2)), {1, 1});
  k = expanded(k, lead_sizes);
  v = expanded(v, lead_sizes);
  const std::size_t tokens = q.rank() - 2;
  const std::size_t features = tokens + 1;
  const std::int64_t head_size = q.dims()[features];
  const Dims others = without(dim_range(0, q.rank()), {tokens});
  const auto crosses_batch = [&](const Activation& x) {
    return has_batch(x.view.factors[tokens]) || has_batch(x.view.factors[features]);
  };
  if (k.rank() != q.rank() || k.dims() != v.dims() || head_size > 256 ||
      picked(k.dims(), others) != picked(q.dims(), others) || !(scale >= 1e-30 && scale <= 1e6) ||
      std::ranges::any_of(qkv, crosses_batch)) {
    return std::nullopt;
  }
  // What lies in the channels already are heads. The rest, such as windows, are rows.
  const JointDims lead({v.view, q.view, k.view}, tokens);
  Dims rows = lead.stored;
  std::erase_if(rows, [&](std::size_t dim) {
    return q.view.lies_in_channels(dim) || v.view.lies_in_channels(dim);
  });
  const auto view_for = [&](const Activation& x) {
    return laid_out(
        followed_by(lead.factors, {factors_of(x.dims()[tokens]), factors_of(head_size)}),
        {followed_by(without(lead.stored, rows), {features}), rows, Dims{tokens}});
  };
  std::vector<std::size_t> from = packed(
      *q.layers, {conformed(q, view_for(q)), conformed(k, view_for(k)), conformed(v, view_for(v))});
  if (masking.padding != nullptr) {
    from.push_back(masking.padding->layer);
  }
  const View result = view_for(q);
  return q.then(
      "attention", from, result,
      {{"heads", result.extent[0] / head_size}, {"scale", scale}, {"causal", masking.causal}});
}

Rules attention_rules() { return {{"Attention", {attention}}}; }

} // namespace bh::importer
