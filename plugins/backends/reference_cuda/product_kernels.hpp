#pragma once

#include "backends/reference_cuda/product.hpp"

#include <cuda_runtime_api.h>

namespace bh::reference_cuda {

/// Once, on the current GPU, before any launch. Throws Unsupported if they do not fit it.
void load_product_kernels();

/// Sets the product's parts, so that it fills the card.
void split_product(Product& p);

/// A product of several parts needs room for all their results in `scratch`.
void launch_product(Product p, double* scratch, cudaStream_t stream);

} // namespace bh::reference_cuda
