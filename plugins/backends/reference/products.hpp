#pragma once

#include <bench_host/op_backend.hpp>

namespace bh::reference {

/// Any op of cpu::with_products.
Kernel prepare_product(const Graph& graph, const Node& node, std::uint32_t flags);

} // namespace bh::reference
