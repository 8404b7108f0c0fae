// c = a * b for a Product. A block makes a tile of 128 rows for one group and one part of the sum.
// It gathers 16 values of k at a time into shared memory, while its warps multiply the 16 before.
// Bound by fp64 arithmetic: the tensor cores' on sm_90, and plain FMA on earlier cards.
#pragma once

#include "backends/reference_cuda/loops.cuh"
#include "backends/reference_cuda/product.hpp"

namespace bh::reference_cuda {

inline constexpr int tile_rows = 128;
inline constexpr int tile_depth = 16;
/// With 4 more values, the 4 rows that half a warp reads fall into different banks.
using TileRow = double[tile_depth + 4];

/// A warp holds its sums as fragments of 16 rows by 8 columns.
template <int Columns, int WarpRows, int WarpColumns> struct Tiling {
  static constexpr int columns = Columns;
  static constexpr int warp_rows = WarpRows;
  static constexpr int warp_columns = WarpColumns;
  static constexpr int warps_down = tile_rows / WarpRows;
  static constexpr int threads = warps_down * (Columns / WarpColumns) * warp_threads;
  static constexpr int rows_per_copy = threads / tile_depth;
  static_assert(threads == tile_rows, "CopySlot deals out 128 threads");
  static_assert(WarpRows % 16 == 0 && WarpColumns % 8 == 0 && Columns % rows_per_copy == 0);

  using Sums = double[WarpRows / 16][WarpColumns / 8][4];

  struct Shared {
    Place rows[tile_rows];
    TileRow a[2][tile_rows];
    TileRow b[2][Columns]; ///< Transposed.
  };
};

/// Where a block's tile lies.
struct Tile {
  std::int64_t row;
  std::int64_t column;
  std::int64_t group;
  std::int64_t part;
};

/// Sets `to` in shared memory to `*from`, or to 0, by the time that finish_copies returns.
__device__ inline void start_copy(double& to, const double* from, bool exists) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.ca.shared.global [%0], [%1], 8, %2;" ::"r"(
                   static_cast<unsigned>(__cvta_generic_to_shared(&to))),
               "l"(from), "r"(exists ? 8 : 0));
#else
  to = exists ? *from : 0;
#endif
}

__device__ inline void finish_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  __syncthreads();
}

/// The k and the first row that a thread copies. Its neighbours take its neighbours in memory.
struct CopySlot {
  __device__ explicit CopySlot(bool k_is_contiguous) {
    const auto t = static_cast<int>(threadIdx.x);
    k = k_is_contiguous ? t % tile_depth : t / 4 % 4 + t / 32 * 4;
    row = k_is_contiguous ? t / tile_depth : t % 4 + t / 16 % 2 * 4;
  }

  int k;
  int row;
};

/// Starts to gather the 16 values of k from `first` on.
template <class T>
__device__ void gather(const Product& p, const Tile& tile, std::int64_t first, int stage,
                       typename T::Shared& shared) {
  const std::int64_t end = p.part_end(tile.part);
  const CopySlot a_slot(p.rows_are_pixels);
  const Place column = p.a_column(first + a_slot.k);
  const double* a = p.a_of(tile.group) + column.offset;
#pragma unroll
  for (int step = 0; step < tile_rows; step += T::rows_per_copy) {
    const Place row = shared.rows[a_slot.row + step];
    start_copy(shared.a[stage][a_slot.row + step][a_slot.k], a + row.offset,
               first + a_slot.k < end && p.patches.inside(row, column));
  }
  const CopySlot b_slot(p.b_strides.column != 1);
  const double* b = p.b_at(tile.group, first + b_slot.k, tile.column + b_slot.row);
  const auto columns = static_cast<int>(first + b_slot.k < end ? p.columns - tile.column : 0);
#pragma unroll
  for (int step = 0; step < T::columns; step += T::rows_per_copy) {
    start_copy(shared.b[stage][b_slot.row + step][b_slot.k], b + step * p.b_strides.column,
               b_slot.row + step < columns);
  }
}

/// Where in its fragment a lane's sum `e` lies.
__device__ inline int fragment_row(int lane, int e) { return lane / 4 + e / 2 * 8; }
__device__ inline int fragment_column(int lane, int e) { return lane % 4 * 2 + e % 2; }

/// Adds to a fragment the products of `k` and, on tensor cores, of the 7 values after it.
__device__ inline void multiply_fragment(const TileRow* a, const TileRow* b, int k, int lane,
                                         double (&sums)[4]) {
#if __CUDA_ARCH__ >= 900
  const int row = lane / 4;
  const int own = k + lane % 4;
  asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
      "{%8, %9}, {%0, %1, %2, %3};"
      : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
      : "d"(a[row][own]), "d"(a[row + 8][own]), "d"(a[row][own + 4]), "d"(a[row + 8][own + 4]),
        "d"(b[row][own]), "d"(b[row][own + 4]));
#else
  for (int e = 0; e < 4; ++e) {
    sums[e] += a[fragment_row(lane, e)][k] * b[fragment_column(lane, e)][k];
  }
#endif
}

template <class T>
__device__ void multiply_tile(const TileRow* a, const TileRow* b, int lane,
                              typename T::Sums& sums) {
#if __CUDA_ARCH__ >= 900
  constexpr int fragment_depth = 8;
#else
  constexpr int fragment_depth = 1;
#endif
#pragma unroll 2
  for (int k = 0; k < tile_depth; k += fragment_depth) {
#pragma unroll
    for (int i = 0; i < T::warp_rows; i += 16) {
#pragma unroll
      for (int j = 0; j < T::warp_columns; j += 8) {
        multiply_fragment(a + i, b + j, k, lane, sums[i / 16][j / 8]);
      }
    }
  }
}

/// Stores a warp's sums, whose first row and column `corner` gives.
template <class T>
__device__ void store_tile(const Product& p, const Tile& corner, int lane,
                           const typename T::Sums& sums) {
#pragma unroll
  for (int i = 0; i < T::warp_rows; i += 16) {
#pragma unroll
    for (int j = 0; j < T::warp_columns; j += 8) {
#pragma unroll
      for (int e = 0; e < 4; ++e) {
        const std::int64_t row = corner.row + i + fragment_row(lane, e);
        const std::int64_t column = corner.column + j + fragment_column(lane, e);
        if (row < p.rows && column < p.columns) {
          p.store(corner.part, corner.group, row, column, sums[i / 16][j / 8][e]);
        }
      }
    }
  }
}

template <class T>
__global__ void __launch_bounds__(T::threads) tiled_product_kernel(const Product p) {
  extern __shared__ Place memory[];
  auto& shared = *reinterpret_cast<typename T::Shared*>(memory);
  const auto across = static_cast<unsigned>(ceil_div(p.columns, T::columns));
  const auto down = static_cast<unsigned>(ceil_div(p.rows, tile_rows));
  const Tile tile{std::int64_t{blockIdx.x / across % down} * tile_rows,
                  std::int64_t{blockIdx.x % across} * T::columns, blockIdx.x / across / down,
                  blockIdx.y};
  // Rows past the end repeat the last one, and are not stored.
  shared.rows[threadIdx.x] = p.a_row(std::min(tile.row + threadIdx.x, p.rows - 1));
  __syncthreads();

  const auto lane = static_cast<int>(threadIdx.x % warp_threads);
  const auto warp = static_cast<int>(threadIdx.x / warp_threads);
  const int warp_row = warp % T::warps_down * T::warp_rows;
  const int warp_column = warp / T::warps_down * T::warp_columns;
  const std::int64_t begin = tile.part * p.part_depth;
  const std::int64_t end = p.part_end(tile.part);
  typename T::Sums sums = {};
  gather<T>(p, tile, begin, 0, shared);
  int stage = 0;
  for (std::int64_t k = begin; k < end; k += tile_depth, stage ^= 1) {
    finish_copies();
    if (k + tile_depth < end) {
      gather<T>(p, tile, k + tile_depth, stage ^ 1, shared);
    }
    multiply_tile<T>(shared.a[stage] + warp_row, shared.b[stage] + warp_column, lane, sums);
  }
  store_tile<T>(p, {tile.row + warp_row, tile.column + warp_column, tile.group, tile.part}, lane,
                sums);
}

} // namespace bh::reference_cuda
