// Taking a graph's nodes in turn. One that is refused matters only if an output needs it.
#pragma once

#include "importers/onnx/ops/translation.hpp"

namespace bh::importer {

/// Gives every name in the graph its value.
void translate(Translation& graph);
/// The same for further nodes, which must outlive `graph`'s use.
void translate_nodes(Translation& graph, const std::vector<Node>& nodes);

/// Lists the refused nodes that leave these values missing, as in "LSTM (2 nodes); Conv in 3-D".
std::string refusals_behind(const Translation& graph, const Names& names);

} // namespace bh::importer
