// Sums, products and reductions of activations, with ONNX's broadcasting.
#pragma once

#include "importers/onnx/tensors/activation.hpp"

namespace bh::importer {

/// scale * x + shift. Two in a row become one.
Activation affine(Activation x, double scale, double shift);
Activation power(const Activation& x, double exponent);
/// The number that x holds throughout, if it is such a constant.
std::optional<double> scalar_of(const Activation& x);
/// `kind` is add, subtract, multiply or divide.
Activation combined(const std::string& kind, Activation a, Activation b);

/// a where `test` is above 0, and elsewhere b. What is not chosen may be infinite or no number.
/// Where `test` is no number, it gives a + b.
Activation selected(const Activation& test, const Activation& a, const Activation& b);

enum class Reduction : std::uint8_t { sum, mean, max };

/// The dimensions stay, with a size of 1.
Activation reduced(Activation x, const Dims& dims, Reduction how);

/// Of matrices, whose leading dimensions are broadcast.
Activation matmul(Activation a, Activation b);
/// Along x's last dimension. `weight` is outputs by inputs.
Activation linear(Activation x, Constant weight);

} // namespace bh::importer
