// The patterns that fuse activations other than ReLU, and those that end a layer in its epilogue.
#include "common/planning/matcher.hpp"
#include "common/planning/patterns.hpp"
#include "common/window.hpp"

namespace bh::planning {
namespace {

/// It must leave the padding's zeros as they are.
bool is_fusable_clip(const Matcher& m, std::int32_t node) {
  return m.op(node) == "clip" && m.graph.nodes[node].number("min") <= 0 &&
         m.graph.nodes[node].number("max") >= 0;
}

/// The forward activation that reads `x` and its backward node, if nothing else needs `x`.
struct ActivationPair {
  ActivationPair(const Matcher& m, std::int32_t x) {
    const std::vector<std::int32_t>& readers = m.consumers[x];
    if (m.graph.tensors[x].role != BH_INTERNAL || readers.empty() || readers.size() > 2 ||
        m.graph.nodes[readers[0]].phase != BH_FORWARD) {
      return;
    }
    const Node& first = m.graph.nodes[readers.front()];
    const Node& last = m.graph.nodes[readers.back()];
    if (readers.size() == 1 || (last.op == first.op + "_backward" && last.inputs[0] != x &&
                                last.attributes == first.attributes)) {
      forward = readers[0];
      backward = readers.size() == 2 ? readers[1] : -1;
    }
  }

  std::int32_t forward = -1;
  std::int32_t backward = -1;
};

/// The batch_norm_backward of `norm` that alone reads `activation_backward`'s result, or -1.
std::int32_t own_backward(const Matcher& m, std::int32_t norm, std::int32_t activation_backward) {
  const std::int32_t found = m.follower(activation_backward, "batch_norm_backward");
  return found >= 0 && m.producers[m.input(found, 3)] == norm &&
                 m.input(found, 1) == m.input(norm, 0) && m.input(found, 2) == m.input(norm, 1)
             ? found
             : -1;
}

/// Whether a backward node needs its mask.
bool leaves_mask(const Matcher& m, std::int32_t activation) {
  return activation >= 0 && !backward_nodes(m.graph, m.consumers, activation).empty();
}

bool is_unfused_product(const Matcher& m, std::int32_t node) {
  return m.is_unfused(node, "conv") || m.is_unfused(node, "linear");
}

} // namespace

/// It takes no concatenation, which batch norm may read in parts.
bool match_batch_norm_activation(Matcher& m, std::int32_t norm) {
  const Fusion& fusion = m.fusion_of(norm);
  if (!is_forward_norm(m.op(norm)) || fusion.has("relu") ||
      m.op(m.producers[m.input(norm, 0)]) == "concat") {
    return false;
  }
  const auto [forward, backward] = ActivationPair(m, m.result(fusion.node_or_anchor("add")));
  const std::string_view op = m.op(forward);
  const bool smooth = op == "gelu" || op == "silu";
  // Without their input, the host could not tell on which side of a kink a gradient was taken.
  const bool kinked = op == "hard_swish" || op == "leaky_relu";
  const bool suits = backward < 0
                         ? smooth || kinked
                         : smooth && !fusion.has("add") && own_backward(m, norm, backward) >= 0;
  if (!suits && !is_fusable_clip(m, forward)) {
    return false;
  }
  m.add(norm, "activation", forward);
  m.run_at(forward);
  return true;
}

/// Wherever the pattern above has left no input for the backward node, and no mask.
bool match_activation_batch_norm_backward(Matcher& m, std::int32_t norm) {
  const std::int32_t backward =
      m.op(norm) == "batch_norm_backward" ? m.producers[m.input(norm, 0)] : -1;
  return m.op(backward) != "clip_backward" && m.fused_activation_of(backward) >= 0 &&
         m.add(norm, "activation_backward", backward);
}

bool match_gelu_epilogue(Matcher& m, std::int32_t product) {
  if (!is_unfused_product(m, product)) {
    return false;
  }
  const std::vector<std::int32_t>& readers = m.consumers[m.result(product)];
  const auto gelu =
      std::ranges::find_if(readers, [&](std::int32_t node) { return m.is_unfused(node, "gelu"); });
  return gelu != readers.end() && m.add(product, "gelu", *gelu);
}

bool match_dgrad_dgelu(Matcher& m, std::int32_t dgrad) {
  if (!m.is_unfused(dgrad, "conv_backward_data") && !m.is_unfused(dgrad, "linear_backward_data")) {
    return false;
  }
  const std::int32_t gelu = m.follower(dgrad, "gelu_backward");
  if (gelu < 0 || m.input(gelu, 0) != m.result(dgrad)) {
    return false;
  }
  m.add(dgrad, "gelu", gelu);
  m.run_at(gelu);
  return true;
}

bool match_inference_epilogue(Matcher& m, std::int32_t norm) {
  if (m.op(norm) != "batch_norm_inference") {
    return false;
  }
  const Fusion& fusion = m.fusion_of(norm);
  const std::int32_t x = m.input(norm, 0);
  const std::int32_t activation = fusion.relu_or_activation();
  const bh_dtype parameters = m.graph.tensors[m.input(norm, 1)].dtype;
  return m.is_single_use(x) && is_unfused_product(m, m.producers[x]) &&
         (parameters == BH_F32 || parameters == m.graph.tensors[x].dtype) &&
         (!fusion.has("activation") || m.op(activation) == "clip") && !leaves_mask(m, activation) &&
         m.add(norm, "product", m.producers[x]);
}

bool match_residual_epilogue(Matcher& m, std::int32_t product) {
  if (!is_unfused_product(m, product)) {
    return false;
  }
  m.add(product, "add", m.follower(product, "add"));
  const Fusion& fusion = m.fusion_of(product);
  const std::int32_t sum = fusion.node_or_anchor("add");
  if (const std::int32_t relu = m.follower(sum, "relu"); !leaves_mask(m, relu)) {
    m.add(product, "relu", relu);
  }
  if (const std::int32_t clip = m.follower(sum, "clip"); is_fusable_clip(m, clip)) {
    m.add(product, "activation", clip);
  }
  m.run_at(fusion.nodes().back());
  return !fusion.members.empty();
}

/// Where the residual is itself a convolution's result, at most normalised.
bool match_shortcut_epilogue(Matcher& m, std::int32_t anchor) {
  const auto product_of = [&](const Fusion& fusion) {
    const std::int32_t conv = fusion.node_or_anchor("product");
    return m.op(conv) == "conv" && window_of(m.graph, m.graph.nodes[conv]).groups == 1 ? conv : -1;
  };
  const Fusion& fusion = m.fusion_of(anchor);
  if (!fusion.has("add") || product_of(fusion) < 0) {
    return false;
  }
  const std::int32_t residual = other_term(m.graph, fusion.node("add"), m.result(anchor));
  const std::int32_t last = m.producers[residual];
  if (last < 0 || !m.is_single_use(residual)) {
    return false;
  }
  const Fusion& other = m.fusion_of(last);
  const std::int32_t conv = product_of(other);
  if (conv < 0 || other.members.size() != (other.has("product") ? 1 : 0)) {
    return false;
  }
  m.add(anchor, "shortcut", last != conv ? last : -1);
  return m.add(anchor, "shortcut_conv", conv);
}

} // namespace bh::planning
