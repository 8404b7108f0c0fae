// What becomes of each ONNX op that works on activations.
#pragma once

#include "importers/onnx/layers.hpp"

#include <variant>

namespace bh::importer {

/// A node's input: nothing where it is left out.
using Item = std::variant<std::monostate, SharedConstant, Activation>;

bool can_convert(const std::string& op);

/// Adds the node's layers, and returns its first result. Throws Refusal.
Activation convert(const onnx::NodeProto& node, const std::vector<Item>& inputs, std::int64_t opset,
                   Layers& layers);

} // namespace bh::importer
