// Sweeps that map each pack to a result.
#pragma once

#include "common/cuda/sweep.cuh"

namespace bh::cuda {

inline constexpr int map_block = 256;

/// Op has unroll, strands(column), constants(column), load(strands, spot) and
/// store(strands, constants, loaded, spot). Unless it `admits_early`, the room that it leaves is
/// for the side stream, and not for the next kernel to wait in.
template <class Op, class Prepare>
__device__ void map_own_packs(const Op& op, const Sweep& sweep, Prepare prepare) {
  sweep.visit<true>(op, prepare, [&](const auto&... given) { op.store(given...); });
}

template <class Op>
__global__ void __launch_bounds__(map_block) map_rows(const Op op, const Sweep sweep) {
  await_earlier_kernels();
  if constexpr (Op::admits_early) {
    admit_next_kernel();
  }
  map_own_packs(op, sweep, [] {});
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
/// prefetch(channel), fetch(channel), derive(channel, fetched) and publish(channel, fetched).
template <class Op>
__global__ void __launch_bounds__(map_block, Op::resident)
    map_summed_rows(Op op, const Sweep sweep) {
  alignas(16) __shared__ float shared[3 * tile_channels];
  const int width = sweep.lanes * pack_size;
  op.coefficients = Coefficients{shared, tile_channels, static_cast<int>(blockIdx.y) * width};
  const int channel = op.coefficients.first + static_cast<int>(threadIdx.x);
  const bool has_channel =
      static_cast<int>(threadIdx.x) < width && channel < sweep.packs_per_row * pack_size;
  if (has_channel) {
    op.prefetch(channel);
  }
  await_earlier_kernels();
  if constexpr (Op::admits_early) {
    admit_next_kernel();
  }
  const auto fetched = has_channel ? op.fetch(channel) : decltype(op.fetch(channel)){};
  if (blockIdx.x == sweep.grid.x) {
    if (has_channel) {
      op.publish(channel, fetched);
    }
    return;
  }
  map_own_packs(op, sweep, [&] {
    if (has_channel) {
      op.derive(channel, fetched);
    }
    __syncthreads();
  });
}

template <class Op>
void launch_map(const Op& op, const Rows& rows, const Reducer& reducer, cudaStream_t stream) {
  const Sweep sweep(rows, map_block, Op::unroll, 16 * reducer.multiprocessors);
  launch(map_rows<Op>, {sweep.grid, map_block}, stream, op, sweep);
}

/// Few enough blocks to be resident at once, since each starts by waiting for the sums.
template <class Op>
void launch_summed_map(const Op& op, const Rows& rows, const Reducer& reducer,
                       cudaStream_t stream) {
  const auto publishers = static_cast<int>(Sweep(rows, map_block, 1, 1).grid.y);
  const int blocks = std::max(1, Op::resident * reducer.multiprocessors - publishers);
  const Sweep sweep(rows, map_block, Op::unroll, blocks);
  launch(map_summed_rows<Op>, {dim3(sweep.grid.x + 1, sweep.grid.y), map_block}, stream, op, sweep);
}

} // namespace bh::cuda
