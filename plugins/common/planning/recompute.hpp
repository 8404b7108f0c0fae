// Trading a little time for memory. The result of a batch norm and its ReLU is read again only by
// the next layers' weight gradients, and follows from the batch norm's input, which its backward
// pass reads anyway. So that pass writes the result again, and those gradients wait for it.
#pragma once

#include "common/planning/fusion.hpp"
#include "common/planning/views.hpp"

namespace bh::planning {

/// Does nothing unless the tensors kept for the backward pass exceed `most_kept_bytes`. The results
/// made again are new tensors of the graph.
std::vector<Fusion> recompute(Graph& graph, std::vector<Fusion> fusions, const Views& views,
                              std::uint64_t most_kept_bytes);

} // namespace bh::planning
