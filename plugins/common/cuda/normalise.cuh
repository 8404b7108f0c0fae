#pragma once

#include "common/cuda/elements.cuh"

namespace bh::cuda {

/// Batch norm's result for one pack. The forward pass and its recomputation both call this, and
/// so give the same bits.
template <class T>
__device__ Pack<T> normalise(const Pack<T>& x, const Floats& centre, const Floats& scale,
                             const Floats& shift, const Pack<T>& residual, bool relu) {
  Pack<T> result;
#pragma unroll
  for (int i = 0; i < pack_size; ++i) {
    const float value = fmaf(static_cast<float>(x.at[i]) - centre.at[i], scale.at[i], shift.at[i]) +
                        static_cast<float>(residual.at[i]);
    result.at[i] = static_cast<T>(relu && value <= 0 ? 0.0F : value);
  }
  return result;
}

} // namespace bh::cuda
