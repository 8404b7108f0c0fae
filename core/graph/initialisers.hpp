// A model file's `init`: how its weights and biases start.
#pragma once

#include "base/value.hpp"
#include "graph/network.hpp"

namespace bh::host {

Names initialiser_keys();

/// Sets the initialiser of each weight and bias: as `init` says, or else PyTorch's default.
void choose_initialisers(Network& network, const Value& init);

} // namespace bh::host
