// Batch norm, ReLU and a max pool as one, so that nothing of the input's size is stored between
// them. Only for the half types, and square windows of 2 or 3 at a stride of 2.
#pragma once

#include "common/cuda/kernels.hpp"

namespace bh::cuda {

/// What both directions share.
struct NormPool {
  PoolGeometry geometry;
  const void* x = nullptr;
  void* argmax = nullptr;
  void* selected = nullptr; ///< The x behind each maximum. Null if there is no backward pass.
};

/// `args.y` and `args.mask` are of the pooled size.
void batch_norm_pool(const BatchNormForward& args, const NormPool& pool, const Reducer& reducer,
                     cudaStream_t stream);
/// Likewise both dy and the mask. It overwrites `selected`, and `dx` may overwrite x.
void batch_norm_pool_backward(const BatchNormBackward& args, const NormPool& pool, void* dx,
                              const Reducer& reducer, cudaStream_t stream);

} // namespace bh::cuda
