#pragma once

#include <bench_host/graph.hpp>

namespace bh::planning {

/// Nodes that run as one launch: a core, and neighbours where their index is not -1.
///
///     batch_norm [add] [relu]
///     [[add] relu_backward] batch_norm_backward [add] [slice...]
///     conv relu, linear relu
///     *_backward_weights cast
///
/// A relu_backward is fused only where its forward node is, with a batch norm. A backend whose
/// engines have tails goes on to `absorb_into_products`.
struct Fusion {
  std::int32_t core = -1;
  std::int32_t add = -1;
  std::int32_t relu = -1;
  std::int32_t cast = -1;
  std::int32_t sum = -1;                 ///< The add that follows batch_norm_backward.
  std::vector<std::int32_t> slices = {}; ///< They share out that result, in order.
  std::int32_t product = -1;             ///< The convolution that feeds the rest.
  std::int32_t bias = -1;                ///< The bias_backward beside a weights' pass.
  std::int32_t bias_cast = -1;

  /// In the graph's order.
  std::vector<std::int32_t> nodes() const;
};

/// Puts each node in one fusion, and the fusions in an order in which they can run.
std::vector<Fusion> fuse(const Graph& graph);

/// Results of concat that are never made, each with the tensors that hold its channels. Batch norm
/// reads those directly, and so does a further concat.
using Views = std::map<std::int32_t, std::vector<std::int32_t>>;

Views find_views(const Graph& graph);

/// The tensors that hold `tensor`'s channels: itself, unless it is a view.
std::vector<std::int32_t> parts_of(const Views& views, std::int32_t tensor);

} // namespace bh::planning
