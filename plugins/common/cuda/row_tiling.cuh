// How threads divide an activation's rows, to map them (row_maps) or to sum over them (row_sums).
//
// A block owns a tile of the channels, and a thread owns 8 of those in every row that it
// visits, so per-channel values stay in registers. Each thread issues several rows' loads before
// it uses any; they share a scoreboard, so it could not wait for the oldest alone. Both passes are
// memory-bound.
//
// Convolutions and sums go from the first row to the last, and maps from the last to the first, so
// that each starts with what the one before it left in L2.
#pragma once

#include "common/cuda/columns.cuh"
#include "common/divisor.hpp"

namespace bh::cuda {

/// Wide tiles read memory in longer runs, but give each block more channels to start or to finish.
/// Only a large tensor pays for that, unless tiles of 128 bytes would not divide its rows.
inline int tile_lanes(const Rows& shape, int most) {
  constexpr std::int64_t many_packs = 1 << 20;
  const auto packs = static_cast<int>(shape.packs_per_row());
  const bool narrow = packs % 8 == 0 && shape.packs() < many_packs;
  const int tiles = divide_up(packs, narrow ? 8 : most);
  return tiles == 1 ? packs : 2 * divide_up(packs, 2 * tiles); // In whole sectors.
}

struct RowTiling {
  unsigned rows;
  int packs_per_row;
  int lanes; ///< Threads side by side in a row. Those left over in a block are idle.
  dim3 grid; ///< x splits the rows, y the channels.

  RowTiling(const Rows& shape, int most_lanes, int block, int rows_per_thread, int max_blocks)
      : rows(static_cast<unsigned>(shape.count)),
        packs_per_row(static_cast<int>(shape.packs_per_row())),
        lanes(tile_lanes(shape, most_lanes)) {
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
    const unsigned rows_per_block = blockDim.x / lanes;
    const unsigned own = blockIdx.x * rows_per_block + threadIdx.x / lanes;
    const bool active =
        column() < packs_per_row && threadIdx.x / lanes < rows_per_block && own < rows;
    const unsigned apart = rows_per_block * grid.x;
    const unsigned row_step = Reversed ? 0 - apart : apart;
    const unsigned first_row = Reversed ? rows - 1 - own : own;
    Coord coord{first_row, first_row * packs_per_row + column()};
    int left = active ? static_cast<int>((rows - 1 - own) / apart + 1) : 0;
    const auto ahead = [&](int i) {
      return Coord{coord.row + i * row_step, coord.pack + i * row_step * packs_per_row};
    };
    const auto exists = [&](int i) { return i < left; };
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
    load();
    prepare();
    if (!active) {
      return;
    }
    const auto constants = op.constants(column());
    // If a use could be skipped, each load of the next batch would wait for the one before it.
    while (exists(Op::unroll - 1)) {
#pragma unroll
      for (int i = 0; i < Op::unroll; ++i) {
        use(column_refs, constants, loaded[i], ahead(i));
      }
      coord = ahead(Op::unroll);
      left -= Op::unroll;
      load();
    }
#pragma unroll
    for (int i = 0; i < Op::unroll - 1; ++i) {
      if (exists(i)) {
        use(column_refs, constants, loaded[i], ahead(i));
      }
    }
  }
};

} // namespace bh::cuda
