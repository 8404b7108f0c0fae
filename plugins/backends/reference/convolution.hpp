#pragma once

#include <bench_host/op_backend.hpp>

namespace bh::reference {

/// Any pass of a convolution, a transposed one or a linear layer.
Kernel convolution_kernel(const Graph& graph, const Node& node);

} // namespace bh::reference
