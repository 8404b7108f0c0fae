#pragma once

#include "loader/open_backend.hpp"

namespace bh::host {

/// One plan from two backends: `first` gets the runs that it claims, or else each node that it
/// supports on its own, and `rest` the others. Nothing is fused across a boundary between them, and
/// side streams are joined there.
CompiledPlan compile_split(const OpenBackend& first, const OpenBackend& rest, Graph graph,
                           std::uint32_t flags);

} // namespace bh::host
