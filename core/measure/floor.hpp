// The least time that some work can take on a device.
#pragma once

#include "measure/ceilings.hpp"

namespace bh::host {

/// What any backend must move if it fuses all else into the products: each product's operands and
/// results, and each of the graph's inputs and outputs that no product touches.
std::uint64_t least_bytes(const Graph& graph);

/// The longer of the times that the arithmetic and the bytes take at the ceilings.
double floor_ms(const Ceilings& ceilings, double flops, double bytes);

} // namespace bh::host
