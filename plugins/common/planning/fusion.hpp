// Groups of nodes that run as one launch. patterns.hpp lists which there are.
#pragma once

#include <bench_host/graph.hpp>

#include <string_view>

namespace bh::planning {

/// How much a backend fuses. Each level includes those before it.
enum class FusionLevel : std::uint8_t {
  basic,           ///< What suits any library's engines.
  epilogues,       ///< Also what belongs in the epilogue of a convolution or a linear layer.
  atomic_epilogues ///< Also the epilogues that sum atomically, and so are not deterministic.
};

struct Fusion {
  /// A node, and its role in the pattern that matched it.
  struct Member {
    std::string_view role;
    std::int32_t node;
  };

  /// The tensors with which a batch_norm_backward also recomputes its forward fusion's result.
  struct Recompute {
    std::int32_t y = -1;
    std::int32_t beta = -1;
  };

  std::int32_t anchor = -1;         ///< The node that the others were fused with.
  std::vector<Member> members = {}; ///< The others.
  std::string_view pattern = {};    ///< The last one that matched. Empty for an unfused node.
  Recompute recompute = {};

  /// The first node in that role, or -1.
  std::int32_t node(std::string_view role) const;
  bool has(std::string_view role) const { return node(role) >= 0; }
  /// The node in that role, or else the anchor.
  std::int32_t node_or_anchor(std::string_view role) const {
    return has(role) ? node(role) : anchor;
  }
  /// A fusion has one at most.
  std::int32_t relu_or_activation() const { return std::max(node("relu"), node("activation")); }
  /// All of them, in the graph's order.
  std::vector<std::int32_t> nodes() const;
};

/// Puts each node in one fusion, and the fusions in an order in which they can run.
std::vector<Fusion> fuse(const Graph& graph, FusionLevel level);

/// Whether batch norm may take x's statistics from per-channel sums of x and of its square. Those
/// are too coarse for fp32. Over few pixels, a channel's spread can be as small as the rounding of
/// its stored values, and its variance is then lost in the sums' own.
inline bool suits_channel_sums(const Tensor& x) {
  return is_half(x.dtype) && x.shape.pixels() >= 64;
}

inline bool is_forward_norm(std::string_view op) {
  return op == "batch_norm" || op == "batch_norm_inference";
}

/// The nodes that take an activation's gradient, from its input or, for a ReLU, its result.
std::vector<std::int32_t> backward_nodes(const Graph& graph,
                                         const std::vector<std::vector<std::int32_t>>& consumers,
                                         std::int32_t activation);

/// The input of the node `add` other than `known`, or -1 if `add` is -1.
std::int32_t other_term(const Graph& graph, std::int32_t add, std::int32_t known);

/// Whether it is a weight gradient whose results nothing else in the graph reads.
bool ends_in_gradients(const Graph& graph, const Fusion& fusion);

} // namespace bh::planning
