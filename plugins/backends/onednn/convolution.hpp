#pragma once

#include <bench_host/op_backend.hpp>

namespace bh::onednn {

/// Any pass of a convolution or a linear layer.
Kernel prepare_product(const Graph& graph, const Node& node, std::uint32_t flags);

Properties describe_library();

} // namespace bh::onednn
