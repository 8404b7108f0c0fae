// Cutting, joining and padding activations along any dimension but the batch.
#pragma once

#include "importers/onnx/tensors/activation.hpp"

namespace bh::importer {

Activation sliced(const Activation& x, std::size_t dim, std::int64_t start, std::int64_t count,
                  std::int64_t step = 1);
Activation gathered(const Activation& x, std::size_t dim, const Sizes& indices);
Activation joined(const std::vector<Activation>& parts, std::size_t dim);
/// A negative amount cuts elements off.
Activation padded(Activation x, std::size_t dim, std::int64_t before, std::int64_t after,
                  const std::string& mode = "constant", double value = 0);
/// Each element of the result along `dim` is a weighted sum of x's: a row of `weights`.
Activation mixed_along(const Activation& x, std::size_t dim, const Constant& weights);

} // namespace bh::importer
