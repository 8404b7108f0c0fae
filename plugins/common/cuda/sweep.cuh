// Two ways to sweep the rows of an activation: mapping them, and summing over them.
//
// A block owns a tile of up to 64 channels, and a thread owns 8 of those in every row that it
// visits, so per-channel values stay in registers. Each thread issues several rows' loads before
// it uses any. Both sweeps are memory-bound.
//
// Convolutions and sums go from the first row to the last, and maps from the last to the first, so
// that each starts with what the one before it left in L2.
#pragma once

#include "common/cuda/columns.cuh"

#include <bit>

namespace bh::cuda {

inline constexpr int tile_channels = 64;

struct Sweep {
  std::int64_t rows;
  int packs_per_row;
  int lanes; ///< Threads side by side in a row: a power of two.
  dim3 grid; ///< x splits the rows, y the channels.

  Sweep(const Rows& shape, int block, int rows_per_thread, int most_blocks)
      : rows(shape.count), packs_per_row(static_cast<int>(shape.packs_per_row())),
        lanes(std::min(tile_channels / pack_size,
                       static_cast<int>(std::bit_ceil<unsigned>(packs_per_row)))) {
    grid.y = (packs_per_row + lanes - 1) / lanes;
    const std::int64_t per_block = block / lanes * rows_per_thread;
    grid.x = static_cast<unsigned>(
        std::min<std::int64_t>((rows + per_block - 1) / per_block,
                               std::max(1U, static_cast<unsigned>(most_blocks) / grid.y)));
  }

  __device__ int column() const { return blockIdx.y * lanes + threadIdx.x % lanes; }

  /// Calls use(strands, constants, loaded, spot) for each pack that this thread owns. Every
  /// thread calls `prepare` once, while its first loads are under way and before it asks for
  /// op.constants(column).
  template <bool Reversed, class Op, class Prepare, class Use>
  __device__ void visit(const Op& op, Prepare prepare, Use use) const {
    const bool active = column() < packs_per_row;
    const std::int64_t rows_per_block = blockDim.x / lanes;
    const std::int64_t row_step = (Reversed ? -rows_per_block : rows_per_block) * grid.x;
    const std::int64_t step = row_step * packs_per_row;
    const std::int64_t own = blockIdx.x * rows_per_block + threadIdx.x / lanes;
    const std::int64_t first_row = Reversed ? rows - 1 - own : own;
    Spot spot{first_row, first_row * packs_per_row + column()};
    const auto ahead = [&](int i) { return Spot{spot.row + i * row_step, spot.pack + i * step}; };
    const auto exists = [&](int i) {
      return Reversed ? ahead(i).pack >= 0 : ahead(i).pack < rows * packs_per_row;
    };
    const auto strands = op.strands(column());
    decltype(op.load(strands, spot)) loaded[Op::unroll];
    const auto load = [&] {
#pragma unroll
      for (int i = 0; i < Op::unroll; ++i) {
        if (exists(i)) {
          loaded[i] = op.load(strands, ahead(i));
        }
      }
    };
    if (active) {
      load();
    }
    prepare();
    if (!active) {
      return;
    }
    const auto constants = op.constants(column());
    while (exists(0)) {
#pragma unroll
      for (int i = 0; i < Op::unroll; ++i) {
        if (exists(i)) {
          use(strands, constants, loaded[i], ahead(i));
        }
      }
      spot = ahead(Op::unroll);
      load();
    }
  }
};

} // namespace bh::cuda
