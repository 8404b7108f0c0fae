// Layer, RMS and group norm, and softmax. Tensors are as in kernels.hpp.
#pragma once

#include "common/cuda/kernels.hpp"

namespace bh::cuda {

/// The operands of either direction. What a node lacks is null.
struct Norm {
  Shape shape;
  bh_dtype dtype = BH_F32;
  int groups = 0; ///< For group norm.
  float eps = 0;
  const void* x = nullptr;
  const void* dy = nullptr;
  void* result = nullptr; ///< y, or dx.
  float* mean = nullptr;  ///< Null makes layer norm an RMS norm.
  float* invstd = nullptr;
  bh_dtype parameter_dtype = BH_F32;
  const void* gamma = nullptr;
  const void* beta = nullptr;
  Destination dgamma = {};
  Destination dbeta = {};

  Rows rows() const { return {shape.pixels(), shape.c, dtype}; }
};

/// Layer norm also takes what is fused with it. `dtype` is the type of its own node.
struct RowNorm : Norm {
  bh_dtype x_dtype = dtype;
  bh_dtype dy_dtype = dtype;
  Typed addend = {};      ///< If not null, added to x, or to dx.
  void* sum = nullptr;    ///< Gets x + addend.
  void* narrow = nullptr; ///< As in Results.
  bh_dtype narrow_dtype = BH_F16;
};

void layer_norm(const RowNorm& args, cudaStream_t stream);
void layer_norm_backward(const RowNorm& args, const Reducer& reducer, cudaStream_t stream);
std::uint64_t layer_norm_scratch_bytes(const Rows& rows, const Reducer& reducer);

/// The forward pass or, with a dy, the backward pass.
void group_norm(const Norm& args, const Reducer& reducer, cudaStream_t stream);
std::uint64_t group_norm_scratch_bytes(const Shape& shape, const Reducer& reducer);

/// With `log`, these two are log-softmax and its gradient.
void softmax(const Rows& rows, bool log, const void* x, void* y, cudaStream_t stream);
void softmax_backward(const Rows& rows, bool log, const void* dy, const void* y, void* dx,
                      cudaStream_t stream);

} // namespace bh::cuda
