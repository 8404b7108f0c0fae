// Inputs of whole numbers as operands of arithmetic.
#pragma once

#include "importers/onnx/tensors/activation.hpp"

namespace bh::importer {

/// 1 where an input of tokens or a mask is not 0, and 0 elsewhere.
Activation indicator_of(const Activation& indices);

} // namespace bh::importer
