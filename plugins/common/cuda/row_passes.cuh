// Two ways to sweep the rows of an activation: mapping them, and summing over them.
//
// A block owns a tile of up to 64 channels, and a thread owns 8 of those in every row that it
// visits, so per-channel values stay in registers. Each thread issues several rows' loads before
// it uses any. Both sweeps are memory-bound.
#pragma once

#include "common/cuda/columns.cuh"

namespace bh::cuda {

inline constexpr int tile_channels = 64;
inline constexpr int map_block = 256;
inline constexpr int sum_block = 512;
inline constexpr int sums_per_tile = 2 * tile_channels;

struct Sweep {
  std::int64_t rows;
  int packs_per_row;
  int lanes; ///< Threads side by side in a row: 1, 2, 4 or 8.
  dim3 grid; ///< x splits the rows, y the channels.

  Sweep(const Rows& shape, int block, int rows_per_thread, int most_blocks)
      : rows(shape.count), packs_per_row(static_cast<int>(shape.packs_per_row())),
        lanes(packs_per_row > 4   ? 8
              : packs_per_row > 2 ? 4
                                  : packs_per_row) {
    grid.y = (packs_per_row + lanes - 1) / lanes;
    const std::int64_t per_block = block / lanes * rows_per_thread;
    grid.x = static_cast<unsigned>(
        std::min<std::int64_t>((rows + per_block - 1) / per_block,
                               std::max(1U, static_cast<unsigned>(most_blocks) / grid.y)));
  }

  __device__ int column() const { return blockIdx.y * lanes + threadIdx.x % lanes; }

  /// Calls use(op.load(constants, spot), spot) for each pack that this thread owns.
  template <class Op, class Constants, class Use>
  __device__ void visit(const Op& op, const Constants& constants, Use use) const {
    const std::int64_t rows_per_block = blockDim.x / lanes;
    const std::int64_t row_step = gridDim.x * rows_per_block;
    const std::int64_t step = row_step * packs_per_row;
    const std::int64_t end = rows * packs_per_row;
    const std::int64_t first_row = blockIdx.x * rows_per_block + threadIdx.x / lanes;
    Spot spot{first_row, first_row * packs_per_row + column()};
    const auto ahead = [&](int i) { return Spot{spot.row + i * row_step, spot.pack + i * step}; };
    for (; ahead(Op::unroll - 1).pack < end; spot = ahead(Op::unroll)) {
      decltype(op.load(constants, spot)) loaded[Op::unroll];
#pragma unroll
      for (int i = 0; i < Op::unroll; ++i) {
        loaded[i] = op.load(constants, ahead(i));
      }
#pragma unroll
      for (int i = 0; i < Op::unroll; ++i) {
        use(loaded[i], ahead(i));
      }
    }
    for (; spot.pack < end; spot = ahead(1)) {
      use(op.load(constants, spot), spot);
    }
  }
};

/// Op has unroll, constants(column), load(constants, spot) and store(constants, loaded, spot).
template <class Op> __device__ void map_own_packs(const Op& op, const Sweep& sweep) {
  if (sweep.column() < sweep.packs_per_row) {
    const auto constants = op.constants(sweep.column());
    sweep.visit(op, constants,
                [&](const auto& loaded, const Spot& spot) { op.store(constants, loaded, spot); });
  }
}

template <class Op>
__global__ void __launch_bounds__(map_block) map_rows(const Op op, const Sweep sweep) {
  map_own_packs(op, sweep);
}

/// Three values for each channel from `first` on, which a map's `constants` reads.
struct Coefficients {
  float* data;
  int pitch;
  int first = 0;

  __device__ float& at(int array, int channel) const {
    return data[array * pitch + channel - first];
  }
  __device__ Floats pack(int array, int column) const {
    return load_pack<float>(&at(array, column * pack_size), 0);
  }
};

/// For sums that are ready. Each block derives its own coefficients, which saves a launch: Op also
/// has derive(channel, first, second, publish), where one block for each channel publishes.
template <class Op>
__global__ void __launch_bounds__(map_block) map_summed_rows(Op op, const Sweep sweep) {
  alignas(16) __shared__ float shared[3 * tile_channels];
  const int width = sweep.lanes * pack_size;
  const int pitch = sweep.packs_per_row * pack_size;
  op.coefficients = Coefficients{shared, tile_channels, static_cast<int>(blockIdx.y) * width};
  const int channel = op.coefficients.first + static_cast<int>(threadIdx.x);
  if (static_cast<int>(threadIdx.x) < width && channel < pitch) {
    double sums[2]{};
#pragma unroll
    for (int i = 0; i < 2 * channel_sum_copies; ++i) {
      sums[i % 2] += op.sums[i * pitch + channel];
    }
    op.derive(channel, sums[0], sums[1], blockIdx.x == 0);
  }
  __syncthreads();
  map_own_packs(op, sweep);
}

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

/// Op has unroll, constants(column), load(constants, spot), add(constants, loaded, spot, sums) and
/// finish(channel, first, second). Each block leaves its sums in `partials`, and the last block of
/// a tile to do so adds them up in a fixed order.
template <class Op>
__global__ void __launch_bounds__(sum_block, 2)
    sum_rows(const Op op, const Sweep sweep, float* partials, unsigned* counters) {
  alignas(16) __shared__ WarpSums shared;
  __shared__ bool last;
  const unsigned warp = threadIdx.x / 32;
  const unsigned lane = threadIdx.x % 32;

  Sums sums{};
  if (sweep.column() < sweep.packs_per_row) {
    const auto constants = op.constants(sweep.column());
    sweep.visit(op, constants, [&](const auto& loaded, const Spot& spot) {
      op.add(constants, loaded, spot, sums);
    });
  }
  sums.reduce_in_warp(sweep.lanes);
  if (lane < tile_channels / pack_size) {
    store_pack(shared[warp], lane, sums.first);
    store_pack(shared[warp] + tile_channels, lane, sums.second);
  }
  __syncthreads();
  partials += std::size_t{blockIdx.y} * gridDim.x * sums_per_tile;
  if (threadIdx.x < sums_per_tile) {
    partials[blockIdx.x * sums_per_tile + threadIdx.x] = sum_over_warps(shared, threadIdx.x);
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
  const int width = sweep.lanes * pack_size;
  const int channel = blockIdx.y * width + threadIdx.x;
  if (static_cast<int>(threadIdx.x) < width && channel < sweep.packs_per_row * pack_size) {
    op.finish(channel, sum_over_warps(shared, threadIdx.x),
              sum_over_warps(shared, tile_channels + threadIdx.x));
  }
}

inline Sweep sum_sweep(const Rows& rows, const Reducer& reducer) {
  return {rows, sum_block, 4, 2 * reducer.multiprocessors};
}

/// The scratch memory begins with this many per-channel arrays, for the op's own use.
inline constexpr int coefficient_arrays = 4;

template <class Op>
void launch_sum(const Op& op, const Rows& rows, const Reducer& reducer, cudaStream_t stream) {
  const Sweep sweep = sum_sweep(rows, reducer);
  float* partials =
      static_cast<float*>(reducer.scratch) + coefficient_arrays * padded(rows.channels);
  sum_rows<<<sweep.grid, sum_block, 0, stream>>>(op, sweep, partials, reducer.counters);
  check_launch("sum_rows");
}

template <class Op>
void launch_map(const Op& op, const Rows& rows, const Reducer& reducer, cudaStream_t stream) {
  const Sweep sweep(rows, map_block, Op::unroll, 16 * reducer.multiprocessors);
  map_rows<<<sweep.grid, map_block, 0, stream>>>(op, sweep);
  check_launch("map_rows");
}

template <class Op>
void launch_summed_map(const Op& op, const Rows& rows, const Reducer& reducer,
                       cudaStream_t stream) {
  // Few enough blocks to be resident at once, since each starts by waiting for the sums.
  static const int resident = [] {
    int blocks = 0;
    check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, map_summed_rows<Op>, map_block, 0),
          "asking for a kernel's occupancy");
    return blocks;
  }();
  const Sweep sweep(rows, map_block, Op::unroll, resident * reducer.multiprocessors);
  map_summed_rows<<<sweep.grid, map_block, 0, stream>>>(op, sweep);
  check_launch("map_summed_rows");
}

/// Writes one element of a gradient.
__device__ inline void deliver(const Destination& to, int i, float value) {
  value += to.add ? load_float(to.data, to.dtype, i) : 0.0F;
  if (!isfinite(store_float(to.data, to.dtype, i, value)) && to.overflow != nullptr) {
    *to.overflow = 1;
  }
}

} // namespace bh::cuda
