#pragma once

#include <bench_host/graph.hpp>

namespace bh::planning {

/// Nodes that run as one launch: a core, and neighbours where their index is not -1.
///
///     batch_norm [add] [relu]
///     [[add] relu_backward] batch_norm_backward [add] [slice...]
///     conv relu, linear relu
///     *_backward_weights cast
///     *_pool_backward relu_backward
///
/// A relu_backward is fused only where its forward node is, and so leaves a mask. A backend whose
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
  std::int32_t partner = -1; ///< The batch_norm that makes the residual, and its convolution.
  std::int32_t partner_product = -1;

  /// Tensors, where a batch_norm_backward also makes the result of its forward fusion again.
  struct Again {
    std::int32_t y = -1;
    std::int32_t beta = -1;
    std::int32_t residual = -1;
  } again = {};

  /// In the graph's order.
  std::vector<std::int32_t> nodes() const;
};

/// Puts each node in one fusion, and the fusions in an order in which they can run.
std::vector<Fusion> fuse(const Graph& graph);

/// A plain sum of squares is too coarse for fp32. Over few pixels, a channel's spread can be as
/// small as the rounding of its stored values, which fused sums need not see.
inline bool suits_channel_sums(const Tensor& x) {
  return is_half(x.dtype) && x.shape.pixels() >= 64;
}

/// The input of `add` that is not `known`, or -1 if `add` is.
std::int32_t other_term(const Graph& graph, std::int32_t add, std::int32_t known);

/// Whether it is a weights' pass whose results nothing else in the graph reads.
bool ends_in_gradients(const Graph& graph, const Fusion& fusion);

/// Results of concat that are never made, each with the tensors that hold its channels. Batch norm
/// reads those directly, and so does a further concat.
using Views = std::map<std::int32_t, std::vector<std::int32_t>>;

Views find_views(const Graph& graph);

/// The tensors that hold `tensor`'s channels: itself, unless it is a view.
std::vector<std::int32_t> parts_of(const Views& views, std::int32_t tensor);

} // namespace bh::planning
