// Starting values for a network's variables, in the order of Network::variables. They depend on
// the seed and each variable's name alone, so every backend gets the same ones. A source
// borrows its network.
#pragma once

#include "graph/network.hpp"
#include "step/tensor_io.hpp"

#include <set>

namespace bh::host {

/// The model file's own, or else by its initialisers.
ValueSource default_values(const Network& network, std::uint64_t seed);

/// For inference without trained weights. Fresh running statistics normalise nothing, so a deep
/// network would overflow at the default values.
ValueSource inference_values(const Network& network, std::uint64_t seed);

/// The layers that end a residual branch: of an add's two inputs, the one with more layers
/// behind it.
std::set<std::string> ends_of_branches(const Graph& graph);

} // namespace bh::host
