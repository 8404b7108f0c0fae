#include "verify/stages.hpp"

#include "ops/op_def.hpp"

namespace bh::host {
namespace {

/// Whether every type holds it, or no value reaches it.
bool is_exact_bound(double bound) {
  int exponent = 0;
  const double digits = std::ldexp(std::frexp(bound, &exponent), 8);
  return std::abs(bound) > 1e38 || (digits == std::floor(digits) && std::abs(exponent) < 14);
}

/// The element-wise node that reads a tensor, if only its backward node does so too.
const Node* activation_of(const Graph& graph, const std::vector<std::int32_t>& readers) {
  if (readers.size() != 2) {
    return nullptr;
  }
  const Node& forward = graph.nodes[readers[0]];
  const bool element_wise = forward.inputs.size() == 1 && forward.outputs.size() == 1 &&
                            graph.input(forward, 0).shape == graph.output(forward, 0).shape;
  return element_wise && graph.nodes[readers[1]].op == forward.op + "_backward" ? &forward
                                                                                : nullptr;
}

/// The max pool of the same group that reads a node's result, if no other node does but the
/// gradient of a ReLU that made it. Otherwise -1.
std::int32_t pool_after(const Graph& graph, const Group& group, const Node& producer,
                        const std::vector<std::int32_t>& readers) {
  const bool is_alone = readers.size() == 1 || (readers.size() == 2 && producer.op == "relu" &&
                                                graph.nodes[readers[1]].op == "relu_backward");
  return is_alone && graph.nodes[readers[0]].op.ends_with("max_pool") &&
                 std::ranges::count(group.nodes, readers[0]) > 0
             ? readers[0]
             : -1;
}

} // namespace

Stages::Stages(const Executor& executor, const BatchPlan& plan) {
  const Graph& graph = plan.plan.graph();
  const std::vector<Group>& groups = plan.plan.info().groups;
  const auto consumers = graph.consumers();
  const auto is_shown = [&](std::int32_t tensor) {
    return executor.place(plan, tensor).view.data != nullptr;
  };
  const auto follows_from_shown = [&](const Node& producer, std::int32_t tensor) {
    const Node* activation = activation_of(graph, consumers[tensor]);
    if (activation == nullptr || !is_shown(activation->outputs[0])) {
      return false;
    }
    const bool selects = has_trait(*activation, Trait::selects);
    if (def_of(*activation).kinks == nullptr) {
      if (!selects && std::ranges::all_of(producer.inputs, is_shown)) {
        recomputed.insert(tensor);
      }
      return recomputed.contains(tensor);
    }
    const Kinks kinks = def_of(*activation).kinks(*activation);
    if (selects && is_exact_bound(kinks.first) && is_exact_bound(kinks.second)) {
      stand_ins[tensor] = activation->outputs[0];
    }
    return stand_ins.contains(tensor);
  };
  std::vector<std::size_t> last_reads(graph.tensors.size());
  for (std::size_t i = 0; i < groups.size(); ++i) {
    for (const std::int32_t node : groups[i].nodes) {
      for (const std::int32_t tensor : graph.nodes[node].inputs) {
        last_reads[tensor] = i;
      }
    }
  }
  std::size_t open_until = 0;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    for (const std::int32_t node : groups[i].nodes) {
      for (const std::int32_t tensor : graph.nodes[node].outputs) {
        const std::int32_t pool =
            pool_after(graph, groups[i], graph.nodes[node], consumers[tensor]);
        if (pool >= 0 && !is_shown(tensor) &&
            std::ranges::all_of(graph.nodes[pool].outputs, is_shown)) {
          pooled[tensor] = pool;
        } else if ((groups[i].flags & BH_GROUP_VIEW) == 0 && last_reads[tensor] > i &&
                   !is_shown(tensor) && !follows_from_shown(graph.nodes[node], tensor)) {
          open_until = std::max(open_until, last_reads[tensor]);
        }
      }
    }
    if (open_until <= i) {
      ends.insert(i);
    }
  }
}

} // namespace bh::host
