// The files of definitions, and what several of them use.
#pragma once

#include "ops/layer.hpp"

namespace bh::host::ops {

using Type = Argument::Type;

std::vector<OpDef> activations();
std::vector<OpDef> joins();
std::vector<OpDef> losses();
std::vector<OpDef> normalisations();
std::vector<OpDef> pools();
std::vector<OpDef> products();
std::vector<OpDef> transforms();

/// Gradient functions for an op whose backward node reads dy and its input, or dy and its output.
inline void gradient_from_input(Backward& backward, const Node& node, std::int32_t dy) {
  backward.emit(node.op + "_backward", {dy, node.inputs[0]}, node.inputs, node.attributes);
}

inline void gradient_from_output(Backward& backward, const Node& node, std::int32_t dy) {
  backward.emit(node.op + "_backward", {dy, node.outputs.back()}, node.inputs, node.attributes);
}

} // namespace bh::host::ops
