// What all product kernels share: their launch, and the tile in shared memory through which their
// sums leave, so that global memory is written in whole lines.
#pragma once

#include "custom/engines.hpp"
#include "custom/warp_ops.cuh"

namespace bh::custom {

using cuda::Floats;
using cuda::Pack;
using cuda::pack_size;

/// fp32 sums. A row holds the first four of every eight columns and then the second four, which
/// keeps both the accumulators' stores and the loads of whole packs clear of bank conflicts.
template <int Columns> struct Stage {
  static constexpr int half = Columns == 8 ? 4 : Columns / 2 + 4;
  static constexpr int pitch = Columns == 8 ? 12 : Columns + 8;

  static constexpr int bytes(int rows) { return rows * pitch * static_cast<int>(sizeof(float)); }

  __device__ explicit Stage(void* memory) : data(static_cast<float*>(memory)) {}

  __device__ float* at(int row, int column) const {
    return data + row * pitch + column % 8 / 4 * half + column / 8 * 4 + column % 4;
  }

  __device__ float4 quad(int row, int column) const {
    return *reinterpret_cast<const float4*>(at(row, column));
  }

  __device__ Floats pack(int row, int column) const {
    const float4 low = quad(row, column);
    const float4 high = quad(row, column + 4);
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

struct Grid {
  dim3 blocks;
  int threads;
  int shared_bytes;
};

template <class... Parameters>
void launch(void (*kernel)(Parameters...), const Grid& grid, const Lane& lane,
            const auto&... arguments) {
  cuda::check(
      cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, grid.shared_bytes),
      "reserving shared memory");
  kernel<<<grid.blocks, grid.threads, grid.shared_bytes, lane.stream>>>(arguments...);
  cuda::check_launch("launching a convolution");
}

/// Calls `body` with a value of the half type that `dtype` stands for.
void with_half_type(bh_dtype dtype, const auto& body) {
  if (dtype == BH_F16) {
    body(__half{});
  } else {
    body(__nv_bfloat16{});
  }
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
