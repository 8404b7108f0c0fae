// What a pattern uses to inspect the graph and to fuse nodes. Nodes and tensors are indices, and
// -1 stands for no node.
#pragma once

#include "common/planning/fusion.hpp"

#include <numeric>

namespace bh::planning {

/// Starts with a fusion for each node, in the graph's order.
class Matcher {
public:
  explicit Matcher(const Graph& matched)
      : graph(matched), producers(graph.producers()), consumers(graph.consumers()),
        anchors_(graph.nodes.size()) {
    std::iota(anchors_.begin(), anchors_.end(), 0);
    positions_ = anchors_;
    for (const std::int32_t node : anchors_) {
      fusions_.push_back({node});
    }
  }

  std::string_view op(std::int32_t node) const {
    return node >= 0 ? graph.nodes[node].op : std::string_view();
  }
  std::int32_t input(std::int32_t node, std::size_t i) const { return graph.nodes[node].inputs[i]; }
  std::int32_t result(std::int32_t node) const { return graph.nodes[node].outputs[0]; }

  Fusion& fusion_of(std::int32_t node) { return fusions_[anchors_[node]]; }
  const Fusion& fusion_of(std::int32_t node) const { return fusions_[anchors_[node]]; }
  /// The node in whose place `node`'s fusion runs.
  std::int32_t position(std::int32_t node) const { return positions_[anchors_[node]]; }

  bool is_unfused(std::int32_t node, std::string_view wanted) const {
    return op(node) == wanted && fusion_of(node).members.empty();
  }

  /// Whether it is internal to the plan, and read only once.
  bool is_single_use(std::int32_t tensor) const {
    return graph.tensors[tensor].role == BH_INTERNAL && consumers[tensor].size() == 1;
  }

  /// The only reader of `node`'s result, if that is an unfused `wanted`; else -1.
  std::int32_t follower(std::int32_t node, std::string_view wanted) const {
    const std::int32_t reader = is_single_use(result(node)) ? consumers[result(node)][0] : -1;
    return is_unfused(reader, wanted) ? reader : -1;
  }

  /// The fused "activation" whose input `backward` is the gradient of, or -1.
  std::int32_t fused_activation_of(std::int32_t backward) const {
    if (!op(backward).ends_with("_backward") || graph.nodes[backward].inputs.size() != 2) {
      return -1;
    }
    const std::int32_t x = input(backward, 1);
    const std::int32_t fused = producers[x] >= 0 ? fusion_of(producers[x]).node("activation") : -1;
    return fused >= 0 && input(fused, 0) == x ? fused : -1;
  }

  /// Moves `node` into `anchor`'s fusion, unless it is -1. Returns whether it did.
  bool add(std::int32_t anchor, std::string_view role, std::int32_t node) {
    if (node >= 0) {
      fusions_[anchor].members.push_back({role, node});
      anchors_[node] = anchor;
    }
    return node >= 0;
  }

  /// A fusion runs in its anchor's place, unless this gives it that of another of its nodes.
  void run_at(std::int32_t node) { positions_[anchors_[node]] = node; }

  /// Of all fusions, in the order in which they run.
  std::vector<std::int32_t> anchors() const {
    std::vector<std::int32_t> found;
    for (std::int32_t node = 0; node < std::ssize(anchors_); ++node) {
      if (position(node) == node) {
        found.push_back(anchors_[node]);
      }
    }
    return found;
  }

  const Graph& graph;
  const std::vector<std::int32_t> producers;              ///< By tensor.
  const std::vector<std::vector<std::int32_t>> consumers; ///< By tensor.

private:
  std::vector<std::int32_t> anchors_;   // By node.
  std::vector<std::int32_t> positions_; // By anchor, like the next.
  std::vector<Fusion> fusions_;
};

} // namespace bh::planning
