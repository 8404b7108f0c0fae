// Concatenations that need no copy.
#pragma once

#include <bench_host/graph.hpp>

namespace bh::planning {

/// Results of concat that are never stored, each with the tensors that hold its channels. Batch
/// norm reads those directly, and so does a further concat.
using Views = std::map<std::int32_t, std::vector<std::int32_t>>;

Views find_views(const Graph& graph);

/// The tensors that hold `tensor`'s channels: itself, unless it is a view.
std::vector<std::int32_t> parts_of(const Views& views, std::int32_t tensor);
/// The same for all of a concat's inputs, in order.
std::vector<std::int32_t> parts_of(const Views& views, const Node& concat);

} // namespace bh::planning
