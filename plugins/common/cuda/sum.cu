// The loss that is the sum of all elements, and its gradient, a constant. Both are memory-bound.
#include "common/cuda/elements.cuh"
#include "common/cuda/kernels.hpp"

namespace bh::cuda {
namespace {

/// One warp.
struct SumOfChannels {
  const float* sums;
  std::int64_t channels;
  float* total;

  __device__ void operator()(std::int64_t lane) const {
    float own = 0;
    for (std::int64_t c = lane; c < channels; c += 32) {
      own += sums[c];
    }
    own = warp_sum(own);
    if (lane == 0) {
      *total = own;
    }
  }
};

struct SumGradient {
  Rows rows;
  const float* scale;
  float weight;
  void* dx;

  __device__ void operator()(std::int64_t pack) const {
    const std::int64_t first =
        rows.channels % pack_size == 0 ? 0 : pack % rows.packs_per_row() * pack_size;
    Floats value;
#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      value.at[i] = first + i < rows.channels ? *scale * weight : 0.0F;
    }
    store_floats(dx, rows.dtype, pack, value);
  }
};

} // namespace

void sum(const Rows& rows, const void* x, float* total, const Reducer& reducer,
         cudaStream_t stream) {
  // The scratch memory begins with per-channel arrays, which a bias's gradient does not use.
  auto* sums = static_cast<float*>(reducer.scratch);
  bias_backward(rows, x, {sums}, reducer, stream);
  launch_flat(32, stream, SumOfChannels{sums, rows.channels, total});
}

void sum_backward(const Rows& rows, const float* scale, float weight, void* dx,
                  cudaStream_t stream) {
  launch_flat(rows.packs(), stream, SumGradient{rows, scale, weight, dx});
}

} // namespace bh::cuda
