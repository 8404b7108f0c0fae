#include "verify/group_context.hpp"

#include "base/ranges.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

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

std::string place_in(const CompiledPlan& plan, std::int32_t tensor) {
  constexpr std::size_t most_ops = 8;
  const Graph& graph = plan.graph();
  const std::int32_t producer = plan.producer_of(tensor);
  if (producer < 0) {
    return "the batch's " + graph.tensors[tensor].name;
  }
  const Group& group = plan.group_of(producer);
  std::vector<std::string> ops = to_vector(group.nodes, [&](std::int32_t node) {
    return graph.nodes[group.nodes.size() > most_ops ? producer : node].op;
  });
  ops.erase(std::unique(ops.begin(), ops.end()), ops.end());
  return fmt::format("{} from {} ({} by {})", graph.tensors[tensor].name,
                     graph.nodes[producer].layer, fmt::join(ops, " + "), group.engine);
}

} // namespace bh::host
