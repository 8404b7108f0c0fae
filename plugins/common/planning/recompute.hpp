// Trading a little time for memory. The result of a batch norm and its ReLU is read again only by
// the next layer's weight gradient, and follows from the batch norm's input, which is kept anyway.
#pragma once

#include "common/planning/fusion.hpp"

namespace bh::planning {

/// Weight-gradient nodes, each with the batch norm whose result it makes anew. There are none
/// unless the tensors kept for the backward pass exceed `most_kept_bytes`.
std::map<std::int32_t, std::int32_t> find_recomputed(const Graph& graph,
                                                     const std::vector<Fusion>& fusions,
                                                     const Views& views,
                                                     std::uint64_t most_kept_bytes);

} // namespace bh::planning
