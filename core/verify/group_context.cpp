#include "verify/group_context.hpp"

namespace bh::host {

Nodes context_of(const CompiledPlan& plan, const Nodes& nodes) {
  const Graph& graph = plan.graph();
  Nodes context;
  for (const std::int32_t index : nodes) {
    const Node& node = graph.nodes[index];
    for (const std::int32_t input : node.inputs) {
      const std::int32_t source = plan.producer_of(input);
      if (source >= 0 && graph.nodes[source].phase != node.phase &&
          graph.nodes[source].layer == node.layer) {
        context.insert(plan.group_of(source).nodes.begin(), plan.group_of(source).nodes.end());
      }
    }
  }
  return context;
}

Nodes views_of(const CompiledPlan& plan, const Nodes& nodes) {
  Nodes views;
  for (std::vector<std::int32_t> readers(nodes.begin(), nodes.end()); !readers.empty();) {
    const Node& reader = plan.graph().nodes[readers.back()];
    readers.pop_back();
    for (const std::int32_t input : reader.inputs) {
      const std::int32_t source = plan.producer_of(input);
      if (source >= 0 && (plan.group_of(source).flags & BH_GROUP_VIEW) != 0) {
        std::ranges::copy_if(plan.group_of(source).nodes, std::back_inserter(readers),
                             [&](std::int32_t node) { return views.insert(node).second; });
      }
    }
  }
  return views;
}

} // namespace bh::host
