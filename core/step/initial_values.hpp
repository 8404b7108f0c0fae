// Starting values for a network's variables, in the order of Network::variables. They depend on
// the seed and each variable's name alone, so every backend gets the same ones. A source
// borrows its network.
#pragma once

#include "graph/network.hpp"
#include "step/tensor_io.hpp"

#include <set>

namespace bh::host {

/// Where the element at `index` of a channels-last tensor lies in the order N, C, H, W.
inline std::int64_t place_in_nchw(const Shape& shape, std::int64_t index) {
  const std::int64_t area = shape.h * shape.w;
  const std::int64_t pixel = index / shape.c;
  return (pixel / area * shape.c + index % shape.c) * area + pixel % area;
}

/// The model file's own, or else by its initialisers.
ValueSource default_values(const Network& network, std::uint64_t seed);

/// For inference without trained weights. Fresh running statistics normalise nothing, so a deep
/// network would overflow at the default values.
ValueSource inference_values(const Network& network, std::uint64_t seed);

/// The layers that end a residual branch: of an add's two inputs, the one with more layers
/// behind it.
std::set<std::string> ends_of_branches(const Graph& graph);

} // namespace bh::host
