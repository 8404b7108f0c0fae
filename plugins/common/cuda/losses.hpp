// The losses and their gradients. Tensors are as in kernels.hpp.
#pragma once

#include "common/cuda/kernels.hpp"

namespace bh::cuda {

/// A gradient is that of loss * scale * weight.
struct LossGradient {
  const float* scale = nullptr;
  float weight = 1;
  void* dx = nullptr;
};

/// A label for each row. One that is no class makes the loss NaN.
struct Logits {
  Rows rows;
  const void* values = nullptr;
  const std::int32_t* labels = nullptr;
  float* log_sum_exp = nullptr; ///< If not null, forward saves each row's for backward.
};

void cross_entropy(const Logits& logits, float smoothing, float* loss, std::int32_t* correct,
                   const Reducer& reducer, cudaStream_t stream);
std::uint64_t cross_entropy_scratch_bytes(const Rows& rows);
/// The gradient may overwrite the logits.
void cross_entropy_backward(const Logits& logits, float smoothing, const LossGradient& gradient,
                            cudaStream_t stream);

struct Regression {
  Shape shape;
  bh_dtype dtype = BH_F32;
  const void* x = nullptr;
  const void* target = nullptr;
};

/// It needs the scratch memory of a reduction to one value.
void mean_squared_error(const Regression& args, float* loss, const Reducer& reducer,
                        cudaStream_t stream);
void mean_squared_error_backward(const Regression& args, const LossGradient& gradient,
                                 cudaStream_t stream);

void sum(const Rows& rows, const void* x, float* total, const Reducer& reducer,
         cudaStream_t stream);
void sum_backward(const Rows& rows, const LossGradient& gradient, cudaStream_t stream);

} // namespace bh::cuda
