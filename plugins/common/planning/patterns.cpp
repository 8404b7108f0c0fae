// What each pattern matches. The roles that it gives its nodes are what its lowering looks up.
#include "common/planning/patterns.hpp"

#include "common/channel_parts.hpp"
#include "common/planning/matcher.hpp"

namespace bh::planning {
namespace {

/// Whether `relu` is an unfused relu_backward whose forward ReLU was fused, and so leaves a mask.
/// Here and in the roles, the clip_backward of a fused clip counts as one.
bool has_mask(const Matcher& m, std::int32_t relu) {
  if (m.is_unfused(relu, "clip_backward")) {
    return m.fused_activation_of(relu) >= 0;
  }
  const std::int32_t forward =
      m.is_unfused(relu, "relu_backward") ? m.producers[m.input(relu, 1)] : -1;
  return forward >= 0 && m.fusion_of(forward).node("relu") == forward;
}

/// Whether only slices read it, and they cover its channels once, in order and in whole packs.
bool is_split_by_slices(const Matcher& m, std::int32_t tensor) {
  std::int64_t covered = 0;
  for (const std::int32_t reader : m.consumers[tensor]) {
    const Node& node = m.graph.nodes[reader];
    if (node.op != "slice" || node.number("offset") != static_cast<double>(covered) ||
        !is_whole_packs(m.graph.output(node, 0).shape.c)) {
      return false;
    }
    covered += m.graph.output(node, 0).shape.c;
  }
  return m.graph.tensors[tensor].role == BH_INTERNAL &&
         covered == m.graph.tensors[tensor].shape.c &&
         m.consumers[tensor].size() <= max_channel_parts;
}

/// The unfused batch_norm_backward that reads `node`'s result and can run in its place, or -1.
std::int32_t norm_after(const Matcher& m, std::int32_t node) {
  const auto is_ready = [&](std::int32_t tensor) { return m.producers[tensor] < node; };
  for (const std::int32_t reader : m.consumers[m.result(node)]) {
    const auto& inputs = m.graph.nodes[reader].inputs;
    if (m.is_unfused(reader, "batch_norm_backward") &&
        std::all_of(inputs.begin() + 1, inputs.end(), is_ready)) {
      return reader;
    }
  }
  return -1;
}

bool can_sum(const Matcher& m, std::int32_t dgrad) {
  return m.is_unfused(dgrad, "conv_backward_data") &&
         suits_channel_sums(m.graph.tensors[m.result(dgrad)]);
}

/// The data gradient that gives one of these terms and can make batch norm's sums, or -1. Of two,
/// it takes the later.
std::int32_t summing_dgrad(const Matcher& m, const std::vector<std::int32_t>& terms) {
  std::int32_t dgrad = -1;
  for (const std::int32_t term : terms) {
    if (m.is_single_use(term) && can_sum(m, m.producers[term])) {
      dgrad = std::max(dgrad, m.producers[term]);
    }
  }
  return dgrad;
}

/// What follows batch_norm_backward in a densely connected network: the add to another layer's
/// gradient, and the slices that split the sum.
void add_dense_gradient(Matcher& m, std::int32_t norm) {
  const auto is_ready = [&](std::int32_t tensor) {
    return m.producers[tensor] == norm || m.producers[tensor] < m.position(norm);
  };
  if (const std::int32_t add = m.follower(norm, "add");
      add >= 0 && std::ranges::all_of(m.graph.nodes[add].inputs, is_ready)) {
    m.add(norm, "add_dx", add);
  }
  if (const std::int32_t dx = m.result(m.fusion_of(norm).node_or_anchor("add_dx"));
      is_split_by_slices(m, dx)) {
    for (const std::int32_t slice : m.consumers[dx]) {
      m.add(norm, "slice", slice);
    }
  }
}

} // namespace

/// An add of two batch norms joins the later one.
bool match_batch_norm(Matcher& m, std::int32_t norm) {
  if (!is_forward_norm(m.op(norm))) {
    return false;
  }
  if (const std::int32_t add = m.follower(norm, "add"); add >= 0) {
    const std::int32_t other = m.producers[other_term(m.graph, add, m.result(norm))];
    if (other < norm || !is_forward_norm(m.op(other)) || m.follower(other, "add") != add) {
      m.add(norm, "add", add);
    }
  }
  const Fusion& fusion = m.fusion_of(norm);
  m.add(norm, "relu", m.follower(fusion.node_or_anchor("add"), "relu"));
  m.run_at(fusion.nodes().back());
  return !fusion.members.empty();
}

bool match_relu_epilogue(Matcher& m, std::int32_t gemm) {
  return (m.op(gemm) == "conv" || m.op(gemm) == "linear") &&
         m.add(gemm, "relu", m.follower(gemm, "relu"));
}

bool match_wgrad_cast(Matcher& m, std::int32_t wgrad) {
  return m.op(wgrad).ends_with("_backward_weights") &&
         m.add(wgrad, "cast", m.follower(wgrad, "cast"));
}

/// Starts from the relu_backward if there is one, and then runs in its place, since other nodes
/// may read its result.
bool match_batch_norm_backward(Matcher& m, std::int32_t first) {
  const std::int32_t norm = has_mask(m, first) ? norm_after(m, first) : first;
  if (!m.is_unfused(norm, "batch_norm_backward")) {
    return false;
  }
  if (norm != first) {
    const std::int32_t dy = m.input(first, 0);
    if (m.is_single_use(dy) && m.is_unfused(m.producers[dy], "add")) {
      m.add(norm, "add_dy", m.producers[dy]);
    }
    m.add(norm, "relu_backward", first);
    m.run_at(first);
  }
  add_dense_gradient(m, norm);
  return !m.fusion_of(norm).members.empty();
}

bool match_pool_drelu(Matcher& m, std::int32_t pool) {
  const std::int32_t relu =
      m.op(pool).ends_with("_pool_backward")
          ? std::max(m.follower(pool, "relu_backward"), m.follower(pool, "clip_backward"))
          : -1;
  if (!has_mask(m, relu)) {
    return false;
  }
  m.add(pool, "relu_backward", relu);
  m.run_at(relu);
  return true;
}

/// The convolution moves to the batch norm's place, so nothing earlier may read its result.
bool match_conv_statistics(Matcher& m, std::int32_t norm) {
  if (m.op(norm) != "batch_norm") {
    return false;
  }
  const std::int32_t x = m.input(norm, 0);
  const auto is_later = [&](std::int32_t reader) { return m.position(reader) >= m.position(norm); };
  return suits_channel_sums(m.graph.tensors[x]) && m.is_unfused(m.producers[x], "conv") &&
         std::ranges::all_of(m.consumers[x], is_later) && m.add(norm, "conv", m.producers[x]);
}

/// Where both terms of the add are a convolution's batch norm, neither need be stored. The
/// shortcut's convolution is delayed, so no other forward node may read its result.
bool match_shortcut(Matcher& m, std::int32_t norm) {
  const Fusion& fusion = m.fusion_of(norm);
  if (m.op(norm) != "batch_norm" || !fusion.has("conv") || !fusion.has("add") ||
      fusion.has("activation")) {
    return false;
  }
  const std::int32_t residual = other_term(m.graph, fusion.node("add"), m.result(norm));
  const std::int32_t shortcut = m.producers[residual];
  if (m.op(shortcut) != "batch_norm" || !m.is_single_use(residual)) {
    return false;
  }
  const Fusion& other = m.fusion_of(shortcut);
  const auto can_wait = [&](std::int32_t reader) {
    return reader == shortcut || m.graph.nodes[reader].phase == BH_BACKWARD;
  };
  return other.members.size() == 1 && other.has("conv") &&
         std::ranges::all_of(m.consumers[m.input(shortcut, 0)], can_wait) &&
         m.add(norm, "shortcut_conv", other.node("conv")) && m.add(norm, "shortcut", shortcut);
}

bool match_dgrad_sums(Matcher& m, std::int32_t norm) {
  const Fusion& fusion = m.fusion_of(norm);
  if (m.op(norm) != "batch_norm_backward" || !fusion.has("relu_backward")) {
    return false;
  }
  const auto terms = fusion.has("add_dy") ? m.graph.nodes[fusion.node("add_dy")].inputs
                                          : std::vector{m.input(fusion.node("relu_backward"), 0)};
  return m.add(norm, "dgrad", summing_dgrad(m, terms));
}

/// For a batch norm with no activation. It runs in the place of what gives its dy, since other
/// nodes may read that.
bool match_dgrad_plain_sums(Matcher& m, std::int32_t norm) {
  if (!m.is_unfused(norm, "batch_norm_backward")) {
    return false;
  }
  const std::int32_t source = m.producers[m.input(norm, 0)];
  const std::int32_t add = m.is_unfused(source, "add") ? source : -1;
  const std::int32_t dgrad = add >= 0 ? summing_dgrad(m, m.graph.nodes[add].inputs) : source;
  if (!can_sum(m, dgrad) || norm_after(m, source) != norm) {
    return false;
  }
  m.add(norm, "dgrad", dgrad);
  m.add(norm, "add_dy", add);
  m.run_at(source);
  return true;
}

/// The batch norms on both sides of a residual add have one dy, which their last pass reads once.
/// Each must have an x of its own, and in one piece.
bool match_shortcut_backward(Matcher& m, std::int32_t norm) {
  const Fusion& fusion = m.fusion_of(norm);
  if (m.op(norm) != "batch_norm_backward" || !fusion.has("dgrad") || fusion.has("add_dx") ||
      fusion.has("slice")) {
    return false;
  }
  const auto is_whole = [&](std::int32_t node) {
    return m.op(m.producers[m.input(node, 1)]) != "concat";
  };
  const std::int32_t shortcut = norm_after(m, m.producers[m.input(norm, 0)]);
  return shortcut >= 0 && m.input(shortcut, 1) != m.input(norm, 1) && is_whole(norm) &&
         is_whole(shortcut) && m.add(norm, "shortcut", shortcut);
}

bool match_dgrad_drelu(Matcher& m, std::int32_t relu) {
  if (!has_mask(m, relu) || !m.is_single_use(m.input(relu, 0))) {
    return false;
  }
  const std::int32_t dgrad = m.producers[m.input(relu, 0)];
  return (m.is_unfused(dgrad, "conv_backward_data") ||
          m.is_unfused(dgrad, "linear_backward_data")) &&
         m.add(relu, "dgrad", dgrad);
}

/// Not for a transposed convolution, where the operand that the engines would sum is x.
bool match_wgrad_bias(Matcher& m, std::int32_t wgrad) {
  if (m.op(wgrad) != "conv_backward_weights" && m.op(wgrad) != "linear_backward_weights") {
    return false;
  }
  for (const std::int32_t bias : m.consumers[m.input(wgrad, 0)]) {
    if (bias > wgrad && m.is_unfused(bias, "bias_backward") &&
        m.graph.nodes[bias].layer == m.graph.nodes[wgrad].layer) {
      m.add(wgrad, "bias", bias);
      m.add(wgrad, "bias_cast", m.follower(bias, "cast"));
      return true;
    }
  }
  return false;
}

} // namespace bh::planning
