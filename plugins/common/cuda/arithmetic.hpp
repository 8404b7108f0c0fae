// Activations, arithmetic with broadcasting, and sums along axes. Tensors are as in kernels.hpp.
#pragma once

#include "common/activation.hpp"
#include "common/cuda/kernels.hpp"

namespace bh::cuda {

/// The function of x or, if `dy` is not null, its gradient.
void activation(const Rows& rows, const Activation& function, const void* dy, const void* x,
                void* result, cudaStream_t stream);

/// Batch norm with `function` in place of its ReLU: GELU, SiLU, hard swish, leaky ReLU, or a clip
/// that keeps 0, which may leave a mask.
void batch_norm_activation(const BatchNormForward& args, const Activation& function, const void* x,
                           const Reducer& reducer, cudaStream_t stream);
/// The gradients of both, for GELU and SiLU without a residual. `args.dy` is the function's.
/// `args.recompute.beta` is always needed.
void activation_batch_norm_backward(const BatchNormBackward& args, const Activation& function,
                                    const void* x, void* dx, const Reducer& reducer,
                                    cudaStream_t stream);

/// A function of a, which has the result's shape, and of b, each of whose sizes is the same or 1.
struct Broadcast {
  enum class Function : std::uint8_t {
    add, ///< a + scale * b, where a may be null.
    multiply,
    divide,
    where, ///< 0 where b is at most 0 or, if scale is not 0, where b is above 0. Elsewhere a.
    prelu  ///< a where `key` is above 0, and elsewhere a * b.
  };

  Function function;
  Shape shape;
  Shape b_shape;
  float scale = 1;
  Typed a = {};
  Typed b = {};
  Typed key = {}; ///< Of a's shape. If null, it is a.
  Results results = {};
  /// If not null, scale times this is added to a product. It broadcasts as b does.
  Typed addend = {};
  Shape addend_shape = {};
};

void broadcast(const Broadcast& args, cudaStream_t stream);

/// `scale` times the sum of x * factor, along the axes on which `to` has a size of 1.
struct Reduction {
  Shape from;
  Shape to;
  bh_dtype dtype = BH_F32;
  float scale = 1;
  Typed x = {};
  Typed factor = {}; ///< May be null.
  void* sums = nullptr;
};

void reduce_sum(const Reduction& args, const Reducer& reducer, cudaStream_t stream);
std::uint64_t reduction_scratch_bytes(const Shape& from, const Shape& to, const Reducer& reducer);

} // namespace bh::cuda
