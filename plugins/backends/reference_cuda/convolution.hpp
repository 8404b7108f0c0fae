#pragma once

#include <bench_host/op_backend.hpp>

namespace bh::reference_cuda {

/// The passes of convolutions, transposed ones and linear layers, on the current GPU.
Ops product_ops();

} // namespace bh::reference_cuda
