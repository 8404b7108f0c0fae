// If and Loop, where constants decide their course: their graphs are copied into the outer one.
#pragma once

#include "importers/onnx/ops/translation.hpp"

namespace bh::importer {

inline bool has_subgraph(const Node& node) { return node.op == "If" || node.op == "Loop"; }

/// Translates the chosen branch, or each pass through the body, and returns the node's results.
std::vector<Value> run_subgraphs(Translation& graph, const Node& node);

} // namespace bh::importer
