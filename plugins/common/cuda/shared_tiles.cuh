// Tiles of matrices in shared memory, and their way from and to global memory. A tile holds a half
// type or float. A tile of floats can also stand for a matrix of any type and alignment.
#pragma once

#include "common/cuda/warp_ops.cuh"

namespace bh::cuda {

/// Elements in 16 bytes.
template <class T> inline constexpr int chunk_of = 16 / static_cast<int>(sizeof(T));

/// In a warp's 16x8 sums, a lane holds this row and the 8th after it.
__device__ inline int fragment_row() { return static_cast<int>(threadIdx.x % 32 / 4); }
/// It holds this column and the next: sums[2 * lower row + next column].
__device__ inline int fragment_column() { return static_cast<int>(threadIdx.x % 4 * 2); }

template <class T, bool Transposed = false> struct SharedTile {
  T* data;
  int pitch;

  __device__ T* at(int row, int column) const {
    return data + (Transposed ? column * pitch + row : row * pitch + column);
  }
  __device__ SharedTile from(int row, int column) const { return {at(row, column), pitch}; }
  __device__ SharedTile<T, !Transposed> transposed() const { return {data, pitch}; }
};

/// A row-major matrix in global memory, whose tiles hold T.
template <class T> struct GlobalMatrix {
  void* data;
  std::int64_t offset;
  int pitch;
  int rows;
  int columns;
  bh_dtype dtype;
  bool aligned; ///< Its type is T, and its rows are whole chunks. Always so for the half types.

  __device__ bool has_chunks() const { return sizeof(T) == 2 || aligned; }
  __device__ std::int64_t index(int row, int column) const {
    return offset + std::int64_t{row} * pitch + column;
  }
  __device__ T* at(int row, int column) const { return static_cast<T*>(data) + index(row, column); }
  __device__ GlobalMatrix from(int row, int column) const {
    return {data, index(row, column), pitch, rows - row, columns - column, dtype, aligned};
  }
};

/// The block's `threads` start to fill `rows` x `columns` of a tile, with zeros beyond the matrix.
/// Eight share a row, and `rows` is a multiple of threads / 8. `Unrolled` is for constant sizes.
template <bool Unrolled, class T>
__device__ void load_tile(SharedTile<T> to, const GlobalMatrix<T>& from, int rows, int columns,
                          int threads) {
  const int own_row = static_cast<int>(threadIdx.x / 8);
  const int own_column = static_cast<int>(threadIdx.x % 8);
  if (from.has_chunks()) {
#pragma unroll 1
    for (int column = own_column * chunk_of<T>; column < columns; column += 8 * chunk_of<T>) {
      const T* source = from.at(own_row, column);
      const int valid_rows = column < from.columns ? from.rows - own_row : 0;
#pragma unroll(Unrolled ? 16 : 1)
      for (int row = 0; row < rows; row += threads / 8) {
        cp_async_16(to.at(own_row + row, column), source, row < valid_rows);
        source += std::int64_t{from.pitch} * (threads / 8);
      }
      if (Unrolled && columns <= 8 * chunk_of<T>) {
        break; // Spares the loop, since the compiler does not see that this was the only pass.
      }
    }
  } else if constexpr (sizeof(T) == 4) {
#pragma unroll 1
    for (int row = own_row; row < rows; row += threads / 8) {
#pragma unroll 1
      for (int column = own_column; column < columns; column += 8) {
        *to.at(row, column) = row < from.rows && column < from.columns
                                  ? load_float(from.data, from.dtype, from.index(row, column))
                                  : 0.0F;
      }
    }
  }
}

/// A warp stores its 16 x 8N sums, as far as the matrix reaches. They pass through 16 rows of
/// `staging`, which no other warp may be using, so that global memory is written in whole lines.
template <class T, int N>
__device__ void store_sums(const GlobalMatrix<T>& to, const float (&sums)[N][4],
                           SharedTile<T> staging) {
  __syncwarp();
#pragma unroll
  for (int i = 0; i < 2 * N; ++i) {
    const float* pair = sums[i / 2] + i % 2 * 2;
    T* staged = staging.at(fragment_row() + i % 2 * 8, i / 2 * 8 + fragment_column());
    if (i / 2 * 8 < to.columns) {
      if constexpr (sizeof(T) == 4) {
        *reinterpret_cast<float2*>(staged) = {pair[0], pair[1]};
      } else {
        *reinterpret_cast<unsigned*>(staged) = round_two<T>({pair[0], pair[1]});
      }
    }
  }
  __syncwarp();
  const int lane = static_cast<int>(threadIdx.x % 32);
  const int width = to.has_chunks() ? chunk_of<T> : 1;
#pragma unroll 1
  for (int column = lane % 8 * width; column < min(to.columns, 8 * N); column += 8 * width) {
#pragma unroll 1
    for (int row = lane / 8; row < min(to.rows, 16); row += 4) {
      if (to.has_chunks()) {
        *reinterpret_cast<uint4*>(to.at(row, column)) =
            *reinterpret_cast<const uint4*>(staging.at(row, column));
      } else if constexpr (sizeof(T) == 4) {
        store_float(to.data, to.dtype, to.index(row, column), *staging.at(row, column));
      }
    }
  }
}

/// Calls load(step, stage) and then compute(step, stage) for each step from `first` up to `end`.
/// With two `stages`, the next step loads meanwhile. Earlier loads arrive with the first step's.
/// On return, none is under way and the whole block has finished.
__device__ void run_pipeline(int first, int end, int stages, const auto& load,
                             const auto& compute) {
  const auto await_loads = [] {
    cp_async_commit();
    cp_async_wait<0>();
    __syncthreads();
  };
  const int ahead = stages - 1;
#pragma unroll 1
  for (int step = first - ahead; step < end; ++step) {
    if (step > first - ahead) {
      await_loads();
    }
    if (step + ahead < end) {
      load(step + ahead, (step + ahead) & ahead);
    }
    if (ahead == 0) {
      await_loads();
    }
    if (step >= first) {
      compute(step, step & ahead);
    }
  }
  await_loads();
}

/// The most shared memory that a block can have on the current GPU.
inline int max_shared_bytes() {
  int device = 0;
  int bytes = 0;
  check(cudaGetDevice(&device), "cudaGetDevice");
  check(cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device),
        "cudaDeviceGetAttribute");
  return bytes;
}

} // namespace bh::cuda
