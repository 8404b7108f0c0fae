// Ordinary networks and settings, drawn at random.
#pragma once

#include "graph/network.hpp"

#include <cstdint>

namespace bh::host::test {

/// A model file with plain, residual, dense, inverted and gated blocks.
std::string ordinary_network(std::uint64_t seed);

/// As for --set: a task, a level, a precision, a batch and an optimizer. Some are left out for a
/// `framework`.
Names ordinary_settings(std::uint64_t seed, bool has_tf32, bool framework);

/// A forward network for 2 images of 5x6x6 and 3 classes, in which three convolutions share one
/// filter and one bias, and two batch norms their gamma and beta.
Network network_with_shared_parameters();

} // namespace bh::host::test
