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

Lower lower_conv_transpose;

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

/// `scale` times the sum of the node's first input, times its second if it has one, along the axes
/// on which its output has a size of 1.
Launch reduction(const Lowering& lowering, const Node& node, double scale);

} // namespace bh::planning
