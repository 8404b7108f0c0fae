// Kernels that make two sums for each channel.
#pragma once

#include "common/cuda/row_tiling.cuh"

namespace bh::cuda {

inline constexpr int sum_block = 512;
inline constexpr int sum_lanes = 20; ///< At most.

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

/// A block's shared memory. A row of its sums holds a tile's first sums, and then its second.
struct alignas(16) SumTables {
  float by_thread[sum_block * 2 * pack_size];
  float4 by_slice[sum_block];

  /// Adds up a table's rows in a fixed order. Each thread gets the total of the column of its own
  /// number, if there is one.
  __device__ float add_rows(const float* table, int rows, int columns) {
    const int thread = static_cast<int>(threadIdx.x);
    const int quads = columns / 4;
    const int slices = min(sum_block / quads, rows);
    if (thread < slices * quads) {
      float4 total{};
#pragma unroll 8
      for (int i = thread; i < rows * quads; i += slices * quads) {
        const float4 part = reinterpret_cast<const float4*>(table)[i];
        total = {total.x + part.x, total.y + part.y, total.z + part.z, total.w + part.w};
      }
      by_slice[thread] = total;
    }
    __syncthreads();
    float total = 0;
    if (thread < columns) {
#pragma unroll 8
      for (int slice = 0; slice < slices; ++slice) {
        total += reinterpret_cast<const float*>(by_slice)[slice * columns + thread];
      }
    }
    return total;
  }
};

/// Op is like a map's, with add(constants, loaded, coord, sums) for store. Returns the block's row
/// of sums, as `add_rows` does.
template <class Op>
__device__ float sum_own_rows(const Op& op, const RowTiling& tiling, SumTables& shared) {
  wait_for_prior_grids();
  Sums sums{};
  tiling.visit<false>(
      op, [] {}, [&](const auto&, const auto&... given) { op.add(given..., sums); });
  launch_dependent_grids();
  const int rows = sum_block / tiling.lanes;
  if (const int row = static_cast<int>(threadIdx.x) / tiling.lanes; row < rows) {
    const int pack = static_cast<int>(threadIdx.x) + row * tiling.lanes;
    store_pack(shared.by_thread, pack, sums.first);
    store_pack(shared.by_thread, pack + tiling.lanes, sums.second);
  }
  __syncthreads();
  return shared.add_rows(shared.by_thread, rows, 2 * tiling.lanes * pack_size);
}

/// Adds them to channel sums, atomically.
template <class Op>
__global__ void __launch_bounds__(sum_block, 1)
    sum_rows_atomically(const Op op, const RowTiling tiling, double* sums) {
  __shared__ SumTables shared;
  const float total = sum_own_rows(op, tiling, shared);
  const unsigned width = tiling.lanes * pack_size;
  const unsigned pitch = tiling.packs_per_row * pack_size;
  const unsigned channel = blockIdx.y * width + threadIdx.x % width;
  if (threadIdx.x < 2 * width && channel < pitch) {
    const unsigned array = blockIdx.x % channel_sum_copies * 2 + threadIdx.x / width;
    atomicAdd(sums + array * pitch + channel, static_cast<double>(total));
  }
}

/// Op also has finish(channel, first, second). Each block leaves its sums in `partials`, and the
/// last block of a tile to do so adds them up in a fixed order.
template <class Op>
__global__ void __launch_bounds__(sum_block, 1)
    sum_rows(const Op op, const RowTiling tiling, float* partials, unsigned* counters) {
  __shared__ SumTables shared;
  const int thread = static_cast<int>(threadIdx.x);
  const int width = tiling.lanes * pack_size;
  const float own = sum_own_rows(op, tiling, shared);
  partials += std::size_t{blockIdx.y} * gridDim.x * 2 * width;
  if (thread < 2 * width) {
    partials[blockIdx.x * 2 * width + thread] = own;
    __threadfence();
  }
  __syncthreads();
  bool last = false;
  if (thread == 0) {
    // Wraps to zero on the last arrival, ready for the next launch.
    last = atomicInc(&counters[blockIdx.y], gridDim.x - 1) == gridDim.x - 1;
    __threadfence();
  }
  if (__syncthreads_or(last) == 0) {
    return;
  }
  shared.by_thread[thread] = shared.add_rows(partials, static_cast<int>(gridDim.x), 2 * width);
  __syncthreads();
  const int channel = static_cast<int>(blockIdx.y) * width + thread;
  if (thread < width && channel < tiling.packs_per_row * pack_size) {
    op.finish(channel, shared.by_thread[thread], shared.by_thread[width + thread]);
  }
}

inline RowTiling sum_tiling(const Rows& rows, const Reducer& reducer) {
  return {rows, sum_lanes, sum_block, 4, reducer.multiprocessors};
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
