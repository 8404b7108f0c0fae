// Recomputation trades a little time for memory. In backward, only the next layers' weight
// gradients read the result of a batch norm and its ReLU, GELU or SiLU. That result follows from
// the input that batch_norm_backward reads anyway, so it recomputes the result, and those gradients
// wait for it.
#pragma once

#include "common/planning/fusion.hpp"
#include "common/planning/views.hpp"

namespace bh::planning {

/// Does nothing unless the tensors kept for the backward pass exceed `max_kept_bytes`. Recomputed
/// results are new tensors of the graph.
std::vector<Fusion> recompute(Graph& graph, std::vector<Fusion> fusions, const Views& views,
                              std::uint64_t max_kept_bytes);

} // namespace bh::planning
