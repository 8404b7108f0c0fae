#include "verify/group_context.hpp"

namespace bh::host {

Nodes context_of(const CompiledPlan& plan, const Nodes& nodes) {
  const Graph& graph = plan.graph();
  const auto producers = graph.producers();
  Nodes sources;
  for (const std::int32_t index : nodes) {
    const Node& node = graph.nodes[index];
    for (const std::int32_t input : node.inputs) {
      const std::int32_t source = producers[input];
      if (source >= 0 && graph.nodes[source].phase != node.phase &&
          graph.nodes[source].layer == node.layer) {
        sources.insert(source);
      }
    }
  }
  Nodes context;
  for (const Group& group : plan.info().groups) {
    if (std::ranges::any_of(group.nodes, [&](auto node) { return sources.contains(node); })) {
      context.insert(group.nodes.begin(), group.nodes.end());
    }
  }
  return context;
}

Nodes views_of(const CompiledPlan& plan, const Nodes& nodes) {
  const Graph& graph = plan.graph();
  std::set<std::int32_t> read;
  const auto note_inputs = [&](const auto& readers) {
    for (const std::int32_t node : readers) {
      read.insert(graph.nodes[node].inputs.begin(), graph.nodes[node].inputs.end());
    }
  };
  const auto is_read = [&](std::int32_t node) {
    return read.contains(graph.nodes[node].outputs[0]);
  };
  note_inputs(nodes);
  Nodes views;
  const std::vector<Group>& groups = plan.info().groups;
  for (auto group = groups.rbegin(); group != groups.rend(); ++group) {
    if ((group->flags & BH_GROUP_VIEW) != 0 && std::ranges::any_of(group->nodes, is_read)) {
      views.insert(group->nodes.begin(), group->nodes.end());
      note_inputs(group->nodes);
    }
  }
  return views;
}

} // namespace bh::host
