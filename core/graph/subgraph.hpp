#pragma once

#include <bench_host/graph.hpp>

#include <set>

namespace bh::host {

struct Subgraph {
  Graph graph;
  std::vector<std::int32_t> origins; ///< For each tensor, its index in the whole graph.
};

/// Which nodes write and read each tensor, worked out once for a graph that is cut up many times.
struct Wiring {
  explicit Wiring(const Graph& graph)
      : producers(graph.producers()), consumers(graph.consumers()) {}

  std::vector<std::int32_t> producers;
  std::vector<std::vector<std::int32_t>> consumers;
};

/// The node that writes a tensor, or the one before that if it is a cast. Null for an input.
const Node* source_node(const Graph& graph, const std::vector<std::int32_t>& producers,
                        std::int32_t tensor);

/// `nodes` as a graph of their own. What they read from outside becomes an input. What they write
/// becomes an output if another node reads it, if none does, or if it is in `exposed`.
Subgraph extract(const Graph& whole, const Wiring& wiring, const std::set<std::int32_t>& nodes,
                 const std::set<std::int32_t>& exposed = {});

} // namespace bh::host
