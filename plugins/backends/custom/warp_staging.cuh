// The shared memory in which one warp stages its rows of a tile, in the result's own type. No
// other warp reads it, so none waits for another.
#pragma once

#include "backends/custom/hopper_ops.cuh"
#include "backends/custom/staging.cuh"

namespace bh::custom {

template <class T, int Columns> class WarpStagingTile {
public:
  static constexpr int bytes(int rows) { return rows * pitch * static_cast<int>(sizeof(T)); }

  __device__ explicit WarpStagingTile(void* memory) : data_(static_cast<T*>(memory)) {}

  /// At an even column.
  __device__ void put_two(int row, int column, const float2& sums) const {
    *reinterpret_cast<cuda::Two<T>*>(data_ + row * pitch + column) = cuda::round_two<T>(sums);
  }

  /// 16x8 sums, as the tensor cores hold them.
  __device__ void put_fragment(int row, int column, const float* sums) const {
    const int lane = static_cast<int>(threadIdx.x % 32);
    T* first = data_ + (row + lane / 4) * pitch + column + lane % 4 * 2;
    *reinterpret_cast<unsigned*>(first) = rounded(sums);
    *reinterpret_cast<unsigned*>(first + 8 * pitch) = rounded(sums + 2);
  }

  /// Two of those side by side, on Hopper.
  __device__ void put_16x16(int row, int column, const float* sums) const {
    const int lane = static_cast<int>(threadIdx.x % 32);
    stmatrix(data_ + (row + lane % 16) * pitch + column + lane / 16 * pack_size,
             {rounded(sums), rounded(sums + 2), rounded(sums + 4), rounded(sums + 6)});
  }

  __device__ Floats pack(int row, int column) const {
    return cuda::convert_pack<float>(cuda::load_pack<T>(data_ + row * pitch + column, 0));
  }

private:
  static constexpr int pitch = Columns | pack_size; // Against bank conflicts.

  __device__ static unsigned rounded(const float* pair) {
    return cuda::round_two<T>({pair[0], pair[1]});
  }

  T* data_;
};

template <int Columns> struct WarpStagingTile<float, Columns> : StagingTile<Columns> {
  using StagingTile<Columns>::StagingTile;

  __device__ void put_two(int row, int column, const float2& sums) const {
    *reinterpret_cast<float2*>(this->at(row, column)) = sums;
  }

  __device__ void put_16x16(int row, int column, const float* sums) const {
    this->put_fragment(row, column, sums);
    this->put_fragment(row, column + 8, sums + 4);
  }
};

} // namespace bh::custom
