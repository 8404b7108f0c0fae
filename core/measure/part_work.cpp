#include "measure/part_work.hpp"

#include "ops/op_def.hpp"

namespace bh::host {
namespace {

/// The node that names a fused group: its first that is not a small op.
const Node& core_of(const Graph& graph, const Group& group) {
  const auto found = std::ranges::find_if(
      group.nodes, [&](auto node) { return !is_small_op(graph.nodes[node].op); });
  return graph.nodes[found != group.nodes.end() ? *found : group.nodes[0]];
}

std::uint64_t boundary_bytes(const CompiledPlan& plan, const Group& group) {
  const Subgraph part = plan.part({group.nodes.begin(), group.nodes.end()});
  return sum_of(part.graph.tensors, [](const Tensor& tensor) -> std::uint64_t {
    return tensor.role != BH_INTERNAL ? tensor.shape.elements() * bh_dtype_bytes(tensor.dtype) : 0;
  });
}

} // namespace

PartWork name_part(const CompiledPlan& plan, const Part& part) {
  if (!part.group) {
    const std::string name = std::string("(") + name_of(part.phase) + ")";
    return {name, name};
  }
  const Group& group = plan.info().groups[*part.group];
  PartWork work{core_of(plan.graph(), group).layer, ""};
  std::set<std::string> seen;
  for (const std::int32_t node : group.nodes) {
    if (const std::string& op = plan.graph().nodes[node].op; seen.insert(op).second) {
      work.ops += (work.ops.empty() ? "" : "+") + op;
    }
  }
  return work;
}

PartWork describe_part(const CompiledPlan& plan, const Part& part) {
  PartWork work = name_part(plan, part);
  if (!part.group) {
    return work;
  }
  const Graph& graph = plan.graph();
  const Group& group = plan.info().groups[*part.group];
  const Node& core = core_of(graph, group);
  work.shapes = to_string(graph.input(core, 0).shape);
  if (graph.output(core, 0).shape != graph.input(core, 0).shape) {
    work.shapes += " > " + to_string(graph.output(core, 0).shape);
  }
  work.engine = group.engine;
  work.tensor_cores = (group.flags & BH_GROUP_TENSOR_CORES) != 0;
  for (const std::int32_t node : group.nodes) {
    work.flops += 2 * count_macs(graph, graph.nodes[node]);
  }
  work.bytes = (group.flags & BH_GROUP_VIEW) != 0 ? 0 : boundary_bytes(plan, group);
  return work;
}

} // namespace bh::host
