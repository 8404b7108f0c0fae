// Ops that exporters spell out. Each function looks back from a node, and returns one layer that
// computes the same, if there is one. The layers of the nodes on the way then go unused.
#pragma once

#include "importers/onnx/ops/translation.hpp"

namespace bh::importer {

/// GELU, SiLU, Mish and hard-swish, which end in a Mul.
std::optional<Activation> recognise_gate(Translation& graph, const Node& node);
/// Layer and RMS norm, which end in a Div or a Mul.
std::optional<Activation> recognise_norm(Translation& graph, const Node& node);
/// It ends in the product with the values.
std::optional<Activation> recognise_attention(Translation& graph, const Node& node);

} // namespace bh::importer
