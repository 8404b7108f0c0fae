// What all GEMM kernels share: their launch, and the tile in shared memory in which the epilogue
// stages the accumulators, so that global memory is written in whole lines.
#pragma once

#include "backends/custom/engines.hpp"
#include "common/cuda/warp_ops.cuh"

namespace bh::custom {

using cuda::cp_async_16;
using cuda::cp_async_8;
using cuda::cp_async_commit;
using cuda::cp_async_wait;
using cuda::dynamic_shared;
using cuda::Floats;
using cuda::LaunchConfig;
using cuda::ldmatrix;
using cuda::mma_sync;
using cuda::named_barrier;
using cuda::Pack;
using cuda::pack_size;
using cuda::round_to_tf32;
using cuda::with_half_type;

/// fp32 sums. A row holds the first four of every eight columns and then the second four, which
/// keeps both the accumulators' stores and the loads of whole packs clear of bank conflicts.
template <int Columns> struct StagingTile {
  static constexpr int half = Columns == 8 ? 4 : Columns / 2 + 4;
  static constexpr int pitch = Columns == 8 ? 12 : Columns + 8;

  static constexpr int bytes(int rows) { return rows * pitch * static_cast<int>(sizeof(float)); }

  __device__ explicit StagingTile(void* memory) : data(static_cast<float*>(memory)) {}

  __device__ float* at(int row, int column) const {
    return data + row * pitch + column % 8 / 4 * half + column / 8 * 4 + column % 4;
  }

  __device__ float4 vec4(int row, int column) const {
    return *reinterpret_cast<const float4*>(at(row, column));
  }

  __device__ Floats pack(int row, int column) const {
    const float4 low = vec4(row, column);
    const float4 high = vec4(row, column + 4);
    return {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
  }

  /// A warp's 16x8 sums, as the tensor cores hold them.
  __device__ void put_fragment(int row, int column, const float* sums) const {
    const int lane = static_cast<int>(threadIdx.x % 32);
    float* first = at(row + lane / 4, lane % 4 * 2) + column / 2;
    *reinterpret_cast<float2*>(first) = {sums[0], sums[1]};
    *reinterpret_cast<float2*>(first + 8 * pitch) = {sums[2], sums[3]};
  }

  float* data;
};

/// A kernel on the side stream does not start early, since it would only be in the main one's way.
template <class... Parameters>
void launch(void (*kernel)(Parameters...), LaunchConfig grid, const Stream& stream,
            const auto&... arguments) {
  grid.early = !stream.side;
  cuda::launch(kernel, grid, stream.handle, arguments...);
}

/// Calls `body` with the pass as a type.
void with_pass(Pass pass, const auto& body) {
  if (pass == Pass::forward) {
    body(std::integral_constant<Pass, Pass::forward>());
  } else if (pass == Pass::data) {
    body(std::integral_constant<Pass, Pass::data>());
  } else {
    body(std::integral_constant<Pass, Pass::weights>());
  }
}

} // namespace bh::custom
