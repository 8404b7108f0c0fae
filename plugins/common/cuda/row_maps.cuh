// Kernels that map each pack to a result.
#pragma once

#include "common/cuda/row_tiling.cuh"

namespace bh::cuda {

inline constexpr int map_block = 256;
inline constexpr int map_lanes = map_block / pack_size; ///< At most: a channel for each thread.

/// Op has unroll, locate(column), constants(column), load(columns, coord) and
/// store(columns, constants, loaded, coord). Unless it `launches_dependents` early, the
/// multiprocessors that it frees go to the side stream, not to blocks of the next kernel.
template <class Op, class Prepare>
__device__ void map_own_packs(const Op& op, const RowTiling& tiling, Prepare prepare) {
  tiling.visit<true>(op, prepare, [&](const auto&... given) { op.store(given...); });
}

template <class Op>
__global__ void __launch_bounds__(map_block) map_rows(const Op op, const RowTiling tiling) {
  wait_for_prior_grids();
  if constexpr (Op::launches_dependents) {
    launch_dependent_grids();
  }
  map_own_packs(op, tiling, [] {});
}

/// Up to six values for each channel from `first` on, which a map's `constants` reads.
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

struct ChannelSums {
  double first = 0;
  double second = 0;

  /// From all copies, each of `pitch` channels.
  __device__ static ChannelSums gather(const double* sums, int pitch, int channel) {
    ChannelSums total;
#pragma unroll
    for (int copy = 0; copy < channel_sum_copies; ++copy) {
      total.first += sums[2 * copy * pitch + channel];
      total.second += sums[(2 * copy + 1) * pitch + channel];
    }
    return total;
  }
};

/// For sums that are ready. Each block derives its own coefficients, which saves a launch, and one
/// more block for each tile stores what else follows from the sums. So Op also has
/// prefetch(channel), fetch(channel), and two functions of (channel, fetched):
/// set_coefficients_from and store_results.
template <class Op>
__global__ void __launch_bounds__(map_block, Op::blocks_per_sm)
    map_summed_rows(Op op, const RowTiling tiling) {
  alignas(16) __shared__ float shared[6 * map_block];
  const int width = tiling.lanes * pack_size;
  op.coefficients = Coefficients{shared, map_block, static_cast<int>(blockIdx.y) * width};
  const int channel = op.coefficients.first + static_cast<int>(threadIdx.x);
  const bool has_channel =
      static_cast<int>(threadIdx.x) < width && channel < tiling.packs_per_row * pack_size;
  if (has_channel) {
    op.prefetch(channel);
  }
  wait_for_prior_grids();
  if constexpr (Op::launches_dependents) {
    launch_dependent_grids();
  }
  const auto fetched = has_channel ? op.fetch(channel) : decltype(op.fetch(channel)){};
  if (blockIdx.x == tiling.grid.x) {
    if (has_channel) {
      op.store_results(channel, fetched);
    }
    return;
  }
  map_own_packs(op, tiling, [&] {
    if (has_channel) {
      op.set_coefficients_from(channel, fetched);
    }
    __syncthreads();
  });
}

template <class Op>
void launch_map(const Op& op, const Rows& rows, const Reducer& reducer, cudaStream_t stream) {
  const RowTiling tiling(rows, map_lanes, map_block, Op::unroll, 16 * reducer.multiprocessors);
  launch(map_rows<Op>, {tiling.grid, map_block}, stream, op, tiling);
}

/// Few enough blocks to be resident at once, since each starts by waiting for the sums.
template <class Op>
void launch_summed_map(const Op& op, const Rows& rows, const Reducer& reducer,
                       cudaStream_t stream) {
  const auto result_blocks = static_cast<int>(RowTiling(rows, map_lanes, map_block, 1, 1).grid.y);
  const int blocks = std::max(1, Op::blocks_per_sm * reducer.multiprocessors - result_blocks);
  const RowTiling tiling(rows, map_lanes, map_block, Op::unroll, blocks);
  launch(map_summed_rows<Op>, {dim3(tiling.grid.x + 1, tiling.grid.y), map_block}, stream, op,
         tiling);
}

} // namespace bh::cuda
