// Kernels that make two sums for each channel.
#pragma once

#include "common/cuda/row_tiling.cuh"

namespace bh::cuda {

inline constexpr int sum_block = 512;
inline constexpr int sums_per_tile = 2 * tile_channels;

struct Sums {
  Floats first;
  Floats second;

  /// Adds up the threads of a warp that are a multiple of `lanes` apart.
  __device__ void reduce_in_warp(int lanes) {
    for (int distance = lanes; distance < 32; distance *= 2) {
#pragma unroll
      for (int i = 0; i < pack_size; ++i) {
        first.at[i] += __shfl_xor_sync(~0U, first.at[i], distance);
        second.at[i] += __shfl_xor_sync(~0U, second.at[i], distance);
      }
    }
  }
};

using WarpSums = float[sum_block / 32][sums_per_tile];

/// Adds up `shared` over its warps, for the thread's own column.
__device__ inline float sum_over_warps(const WarpSums& shared, unsigned column) {
  float total = 0;
#pragma unroll
  for (const auto& warp : shared) {
    total += warp[column];
  }
  return total;
}

/// Op is like a map's, with add(constants, loaded, coord, sums) for store. The first
/// `sums_per_tile` threads return one of the block's sums each.
template <class Op>
__device__ float sum_own_rows(const Op& op, const RowTiling& tiling, WarpSums& shared) {
  const unsigned warp = threadIdx.x / 32;
  const unsigned lane = threadIdx.x % 32;
  wait_for_prior_grids();
  Sums sums{};
  tiling.visit<false>(
      op, [] {}, [&](const auto&, const auto&... given) { op.add(given..., sums); });
  launch_dependent_grids();
  sums.reduce_in_warp(tiling.lanes);
  if (lane < tile_channels / pack_size) {
    store_pack(shared[warp], lane, sums.first);
    store_pack(shared[warp] + tile_channels, lane, sums.second);
  }
  __syncthreads();
  return threadIdx.x < sums_per_tile ? sum_over_warps(shared, threadIdx.x) : 0;
}

/// Adds them to channel sums, atomically.
template <class Op>
__global__ void __launch_bounds__(sum_block, 1)
    sum_rows_atomically(const Op op, const RowTiling tiling, double* sums) {
  alignas(16) __shared__ WarpSums shared;
  const float total = sum_own_rows(op, tiling, shared);
  const unsigned width = tiling.lanes * pack_size;
  const unsigned pitch = tiling.packs_per_row * pack_size;
  const unsigned own = threadIdx.x % tile_channels;
  const unsigned channel = blockIdx.y * width + own;
  if (threadIdx.x < sums_per_tile && own < width && channel < pitch) {
    const unsigned array = blockIdx.x % channel_sum_copies * 2 + threadIdx.x / tile_channels;
    atomicAdd(sums + array * pitch + channel, static_cast<double>(total));
  }
}

/// Op also has finish(channel, first, second). Each block leaves its sums in `partials`, and the
/// last block of a tile to do so adds them up in a fixed order.
template <class Op>
__global__ void __launch_bounds__(sum_block, 1)
    sum_rows(const Op op, const RowTiling tiling, float* partials, unsigned* counters) {
  alignas(16) __shared__ WarpSums shared;
  __shared__ bool last;
  const unsigned warp = threadIdx.x / 32;
  const unsigned lane = threadIdx.x % 32;
  const float own = sum_own_rows(op, tiling, shared);
  partials += std::size_t{blockIdx.y} * gridDim.x * sums_per_tile;
  if (threadIdx.x < sums_per_tile) {
    partials[blockIdx.x * sums_per_tile + threadIdx.x] = own;
    __threadfence();
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    // Wraps to zero on the last arrival, ready for the next launch.
    last = atomicInc(&counters[blockIdx.y], gridDim.x - 1) == gridDim.x - 1;
    __threadfence();
  }
  __syncthreads();
  if (!last) {
    return;
  }

  float4 total{};
#pragma unroll 8
  for (unsigned block = warp; block < gridDim.x; block += sum_block / 32) {
    const float4 part = reinterpret_cast<float4*>(partials)[block * (sums_per_tile / 4) + lane];
    total = {total.x + part.x, total.y + part.y, total.z + part.z, total.w + part.w};
  }
  reinterpret_cast<float4*>(shared[warp])[lane] = total;
  __syncthreads();
  const int width = tiling.lanes * pack_size;
  const int channel = blockIdx.y * width + threadIdx.x;
  if (static_cast<int>(threadIdx.x) < width && channel < tiling.packs_per_row * pack_size) {
    op.finish(channel, sum_over_warps(shared, threadIdx.x),
              sum_over_warps(shared, tile_channels + threadIdx.x));
  }
}

inline RowTiling sum_tiling(const Rows& rows, const Reducer& reducer) {
  return {rows, sum_block, 4, reducer.multiprocessors};
}

/// The scratch memory begins with this many per-channel arrays, for the op's own use.
inline constexpr int coefficient_arrays = 4;

template <class Op>
void launch_sum(const Op& op, const Rows& rows, const Reducer& reducer, cudaStream_t stream) {
  const RowTiling tiling = sum_tiling(rows, reducer);
  float* partials =
      static_cast<float*>(reducer.scratch) + coefficient_arrays * padded(rows.channels);
  launch(sum_rows<Op>, {tiling.grid, sum_block}, stream, op, tiling, partials, reducer.counters);
}

template <class Op>
void launch_atomic_sum(const Op& op, const Rows& rows, double* sums, const Reducer& reducer,
                       cudaStream_t stream) {
  const RowTiling tiling = sum_tiling(rows, reducer);
  launch(sum_rows_atomically<Op>, {tiling.grid, sum_block}, stream, op, tiling, sums);
}

/// Writes one element of a gradient.
__device__ inline void store_gradient(const Destination& to, std::int64_t i, float value) {
  value += to.add ? load_float(to.data, to.dtype, i) : 0.0F;
  if (!isfinite(store_float(to.data, to.dtype, i, value)) && to.overflow != nullptr) {
    *to.overflow = 1;
  }
}

} // namespace bh::cuda
