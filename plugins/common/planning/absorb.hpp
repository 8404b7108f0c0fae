#pragma once

#include "common/planning/fusion.hpp"

namespace bh::planning {

/// Joins the fusions of `fuse` to the products beside them, keeping an order that can
/// run:
///
///     conv batch_norm [[conv batch_norm] add] [relu]
///     conv_backward_data [add] relu_backward batch_norm_backward [add] [slice...]
///     *_backward_data relu_backward
///     *_backward_weights [cast] bias_backward [cast]
///
/// The first two add up their sums atomically, and so are left out if `deterministic`.
std::vector<Fusion> absorb_into_products(const Graph& graph, std::vector<Fusion> fusions,
                                         bool deterministic);

} // namespace bh::planning
