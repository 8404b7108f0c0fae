#include "common/planning/order.hpp"

#include <ranges>

namespace bh::planning {
namespace {

bool frees_much_memory(const Graph& graph, const Fusion& fusion) {
  constexpr std::uint64_t min_gain = 16;
  if (!ends_in_gradients(graph, fusion)) {
    return false;
  }
  const Node& node = graph.nodes[fusion.anchor];
  const Tensor& gradient = graph.output(graph.nodes[fusion.node_or_anchor("cast")], 0);
  return gradient.spare != nullptr && gradient.bytes() >= min_gain * (graph.input(node, 0).bytes() +
                                                                      graph.input(node, 1).bytes());
}

} // namespace

bool casts_parameter(const Graph& graph, const Fusion& fusion) {
  const Node& node = graph.nodes[fusion.anchor];
  return node.op == "cast" && graph.input(node, 0).role == BH_INPUT &&
         graph.input(node, 0).kind != BH_ACTIVATION && node.phase == BH_FORWARD;
}

std::vector<Fusion> reorder(const Graph& graph, const std::vector<Fusion>& fusions) {
  std::array<std::vector<Fusion>, 3> parts;
  for (const Fusion& fusion : fusions) {
    const int part = casts_parameter(graph, fusion) ? 0 : frees_much_memory(graph, fusion) ? 2 : 1;
    parts[part].push_back(fusion);
  }
  std::vector<Fusion> ordered;
  std::ranges::copy(parts | std::views::join, std::back_inserter(ordered));
  return ordered;
}

} // namespace bh::planning
