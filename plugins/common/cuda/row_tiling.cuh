// How threads divide an activation's rows, to map them (row_maps) or to sum over them (row_sums).
//
// A block owns a tile of up to 64 channels, and a thread owns 8 of those in every row that it
// visits, so per-channel values stay in registers. Each thread issues several rows' loads before
// it uses any. Both passes are memory-bound.
//
// Convolutions and sums go from the first row to the last, and maps from the last to the first, so
// that each starts with what the one before it left in L2.
#pragma once

#include "common/cuda/columns.cuh"

#include <bit>

namespace bh::cuda {

inline constexpr int tile_channels = 64;

struct RowTiling {
  std::int64_t rows;
  int packs_per_row;
  int lanes; ///< Threads side by side in a row: a power of two.
  dim3 grid; ///< x splits the rows, y the channels.

  RowTiling(const Rows& shape, int block, int rows_per_thread, int max_blocks)
      : rows(shape.count), packs_per_row(static_cast<int>(shape.packs_per_row())),
        lanes(std::min(tile_channels / pack_size,
                       static_cast<int>(std::bit_ceil<unsigned>(packs_per_row)))) {
    grid.y = (packs_per_row + lanes - 1) / lanes;
    const std::int64_t per_block = block / lanes * rows_per_thread;
    grid.x = static_cast<unsigned>(
        std::min<std::int64_t>((rows + per_block - 1) / per_block,
                               std::max(1U, static_cast<unsigned>(max_blocks) / grid.y)));
  }

  __device__ int column() const { return blockIdx.y * lanes + threadIdx.x % lanes; }

  /// Calls use(columns, constants, loaded, coord) for each pack that this thread owns. Every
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
    Coord coord{first_row, first_row * packs_per_row + column()};
    const auto ahead = [&](int i) {
      return Coord{coord.row + i * row_step, coord.pack + i * step};
    };
    const auto exists = [&](int i) {
      return Reversed ? ahead(i).pack >= 0 : ahead(i).pack < rows * packs_per_row;
    };
    const auto column_refs = op.locate(column());
    decltype(op.load(column_refs, coord)) loaded[Op::unroll];
    const auto load = [&] {
#pragma unroll
      for (int i = 0; i < Op::unroll; ++i) {
        if (exists(i)) {
          loaded[i] = op.load(column_refs, ahead(i));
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
          use(column_refs, constants, loaded[i], ahead(i));
        }
      }
      coord = ahead(Op::unroll);
      load();
    }
  }
};

} // namespace bh::cuda
