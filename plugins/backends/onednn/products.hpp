// Convolutions and matrix products, one node and one pass at a time.
#pragma once

#include <bench_host/op_backend.hpp>

namespace bh::onednn {

/// Any op of cpu::with_products.
Kernel prepare_product(const Graph& graph, const Node& node, std::uint32_t flags);

/// Whether oneDNN can index all of the node's tensors.
bool has_safe_sizes(const Graph& graph, const Node& node);

} // namespace bh::onednn
