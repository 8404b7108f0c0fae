#include "graph/subgraph.hpp"

namespace bh::host {

const Node* source_node(const Graph& graph, const std::vector<std::int32_t>& producers,
                        std::int32_t tensor) {
  if (producers[tensor] < 0) {
    return nullptr;
  }
  const Node& node = graph.nodes[producers[tensor]];
  const Node* earlier = node.op == "cast" ? source_node(graph, producers, node.inputs[0]) : nullptr;
  return earlier != nullptr ? earlier : &node;
}

Subgraph extract(const Graph& whole, const Wiring& wiring, const std::set<std::int32_t>& nodes,
                 const std::set<std::int32_t>& exposed) {
  const auto& producers = wiring.producers;
  const auto& consumers = wiring.consumers;
  const auto inside = [&](std::int32_t node) { return nodes.contains(node); };
  const auto role_of = [&](std::int32_t tensor) -> std::int32_t {
    const std::int32_t role = whole.tensors[tensor].role;
    if (!inside(producers[tensor])) {
      return BH_INPUT;
    }
    const bool hidden = !consumers[tensor].empty() &&
                        std::ranges::all_of(consumers[tensor], inside) && !exposed.contains(tensor);
    return role != BH_INTERNAL || hidden ? role : BH_OUTPUT;
  };

  Subgraph part;
  std::map<std::int32_t, std::int32_t> renamed;
  for (const std::int32_t index : nodes) {
    Node node = whole.nodes[index];
    for (auto* tensors : {&node.inputs, &node.outputs}) {
      for (std::int32_t& tensor : *tensors) {
        if (!renamed.contains(tensor)) {
          renamed[tensor] = part.graph.add(whole.tensors[tensor]);
          part.graph.tensors.back().role = role_of(tensor);
          part.origins.push_back(tensor);
        }
        tensor = renamed[tensor];
      }
    }
    part.graph.nodes.push_back(std::move(node));
  }
  return part;
}

} // namespace bh::host
