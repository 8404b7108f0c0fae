#pragma once

#include <bench_host/graph.hpp>

#include <set>

namespace bh::host {

struct Subgraph {
  Graph graph;
  std::vector<std::int32_t> origins; ///< For each tensor, its index in the whole graph.
};

/// `nodes` as a graph of their own. What they read from outside becomes an input. What they write
/// becomes an output if another node reads it, if none does, or if it is in `exposed`.
Subgraph extract(const Graph& whole, const std::set<std::int32_t>& nodes,
                 const std::set<std::int32_t>& exposed = {});

} // namespace bh::host
