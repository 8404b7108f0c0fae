// The files of definitions, and what several of them use.
#pragma once

#include "ops/layer.hpp"

namespace bh::host::ops {

using Type = Argument::Type;

std::vector<OpDef> activations();
std::vector<OpDef> arithmetic();
std::vector<OpDef> attentions();
std::vector<OpDef> indexing();
std::vector<OpDef> losses();
std::vector<OpDef> normalisations();
std::vector<OpDef> parameters();
std::vector<OpDef> pools();
std::vector<OpDef> products();
std::vector<OpDef> transforms();

inline constexpr double largest = 3e38; // fp32 holds it.

inline Argument real(const std::string& name, double fallback) {
  return {name, Type::real, fallback, -largest, largest};
}

inline Argument choice(const std::string& name, const Names& choices) {
  return {.name = name, .type = Type::choice, .fallback = 0, .choices = choices};
}

inline Argument optional(const std::string& name, Type type, double least = 1) {
  return {.name = name, .type = type, .least = least, .optional = true};
}

/// Channels, height or width: the index of one of those in a shape of one sample.
inline Argument axis_argument() { return choice("axis", {"channels", "height", "width"}); }

inline std::int64_t& size_along(Shape& shape, double axis) {
  return axis == 0 ? shape.c : axis == 1 ? shape.h : shape.w;
}

/// Gradient functions for an op whose backward node reads dy alone, with its input, or with its
/// last output.
inline void gradient_from_dy(Backward& backward, const Node& node, std::int32_t dy) {
  backward.emit(node.op + "_backward", {dy}, node.inputs, node.attributes);
}

inline void gradient_from_input(Backward& backward, const Node& node, std::int32_t dy) {
  backward.emit(node.op + "_backward", {dy, node.inputs[0]}, node.inputs, node.attributes);
}

inline void gradient_from_output(Backward& backward, const Node& node, std::int32_t dy) {
  backward.emit(node.op + "_backward", {dy, node.outputs.back()}, node.inputs, node.attributes);
}

} // namespace bh::host::ops
