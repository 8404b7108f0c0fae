#pragma once

#include <bench_host/graph.hpp>

namespace bh::cudnn {

/// Nodes that run as one launch: a core, and neighbours where their index is not -1.
///
///     batch_norm [add] [relu]
///     [add] relu_backward batch_norm_backward, where the ReLU's forward node is fused as above
///     *_backward_weights cast
struct Fusion {
  std::int32_t core = -1;
  std::int32_t add = -1;
  std::int32_t relu = -1;
  std::int32_t cast = -1;

  /// In the graph's order.
  std::vector<std::int32_t> nodes() const;
};

/// Puts each node in one fusion, and the fusions in an order in which they can run.
std::vector<Fusion> fuse(const Graph& graph);

} // namespace bh::cudnn
