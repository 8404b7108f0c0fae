// How each op is lowered when it is not fused. Each family of ops has a file, and lower.cpp joins
// their tables.
#pragma once

#include "common/planning/launch.hpp"

namespace bh::planning {

struct Rule {
  std::function<Lower> lower;
  std::vector<std::string> attributes = {}; ///< Any other is refused.
};

/// By the op's name.
using Rules = std::map<std::string, Rule>;

Rules arithmetic_rules();
Rules elementwise_rules();
Rules indexing_rules();
Rules loss_rules();
Rules norm_rules();
Rules pool_rules();

/// For a node that needs no scratch memory, and nothing worked out beforehand.
inline std::function<Lower> single(void (*run)(const Node&, const Call&)) {
  return [run](Lowering& lowering, const Fusion& fusion) {
    const Node& node = lowering.graph.nodes[fusion.anchor];
    return Launch{std::bind_front(run, node), tensors_of(node), node.op + " kernel"};
  };
}

inline cuda::Rows first_rows(const Node& node, const Call& call) {
  return rows_of(call.graph.input(node, 0));
}

/// The i-th of a node's inputs or outputs, or -1 if it has fewer.
inline std::int32_t optional_tensor(const std::vector<std::int32_t>& tensors, std::size_t i) {
  return i < tensors.size() ? tensors[i] : -1;
}

/// For kernels that mix types: the tensor to read for `tensor`, which may be -1 or a cast's view.
inline std::int32_t source_of(const Lowering& lowering, std::int32_t tensor) {
  return parts_of(lowering.views, tensor)[0];
}

/// What they write: a node's result, unless only the fusion's "cast" reads it, and that cast's.
struct ResultTensors {
  ResultTensors(const Lowering& lowering, const Fusion& fusion, std::int32_t node)
      : stored(result_of(lowering.graph, node)),
        narrow(result_of(lowering.graph, fusion.node("cast"))) {
    if (narrow >= 0 && lowering.graph.tensors[stored].role == BH_INTERNAL &&
        lowering.consumers[stored].size() == 1) {
      stored = -1;
    }
  }

  cuda::Results at(const Call& call) const {
    return {call.at(stored), call.typed(stored).dtype, call.at(narrow), call.typed(narrow).dtype};
  }

  std::int32_t stored;
  std::int32_t narrow;
};

/// `scale` times the sum of the node's first input, times its second if it has one, along the axes
/// on which its output has a size of 1.
Launch reduction(const Lowering& lowering, const Node& node, double scale);

} // namespace bh::planning
