// Starting values for a network's variables, in the order of Network::variables. They depend on
// the seed and each variable's name alone, so every backend gets the same ones. A source
// borrows its network.
#pragma once

#include "graph/network.hpp"
#include "run/tensor_io.hpp"

namespace bh::host {

/// The model file's own, or else by its initialisers.
ValueSource default_values(const Network& network, std::uint64_t seed);

/// Values at which a right gradient is close to the exact one. At the default values, rounding
/// flips enough ReLUs that it is as far off as a wrong one.
ValueSource conditioned_values(const Network& network, std::uint64_t seed);

} // namespace bh::host
