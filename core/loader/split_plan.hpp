#pragma once

#include "loader/open_backend.hpp"

namespace bh::host {

/// One plan from two backends: `first` gets each node that it takes alone, and `rest` the runs of
/// nodes in between. Nothing is fused across a border, and side streams join at each.
CompiledPlan compile_split(const OpenBackend& first, const OpenBackend& rest, Graph graph,
                           std::uint32_t flags);

} // namespace bh::host
