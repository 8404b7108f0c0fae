#pragma once

#include <bench_host/op_backend.hpp>

namespace bh::reference {

/// Any pass of a convolution or a linear layer.
Kernel prepare_product(const Graph& graph, const Node& node, std::uint32_t flags);

} // namespace bh::reference
