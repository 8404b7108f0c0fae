// Which nodes of an inference graph one oneDNN primitive takes.
#pragma once

#include "backends/onednn/library.hpp"

namespace bh::onednn {

/// A product is activation(norm(x * filter + bias) + residual), where only x and the filter are
/// always there. Pools and other ops are single nodes. Pointers are into the graph.
struct Fusion {
  enum class Kind : std::uint8_t { product, pool, other };

  Kind kind = Kind::other;
  const Node* main = nullptr;
  std::vector<std::int32_t> nodes = {}; ///< In order.
  std::int32_t result = -1;
  /// The filter and the bias, from before their casts.
  std::vector<std::int32_t> weights = {};
  const Node* norm = nullptr;
  std::int32_t residual = -1;
  const Node* activation = nullptr;
};

/// In an order in which they can run.
std::vector<Fusion> find_fusions(const Graph& graph);

/// The residual is added from the result's own memory, which must hold it.
dnnl::post_ops post_ops_of(const Fusion& fusion);

} // namespace bh::onednn
