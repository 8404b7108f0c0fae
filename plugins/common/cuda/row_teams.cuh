// How threads divide an activation to reduce along the channels of each row.
//
// A team of 1 to 256 threads owns a row, and each thread holds up to 4 packs of it in registers. So
// a row of up to 8,192 channels is read once, however many passes a kernel makes over it. A longer
// one is read again in each pass.
#pragma once

#include "common/cuda/packs.cuh"

#include <array>
#include <bit>

namespace bh::cuda {

inline constexpr int team_block = 256;
inline constexpr int held_packs = 4;

/// Over each run of `size` threads, a power of two. The whole block calls it, and each thread gets
/// its run's result.
template <class T, class Combine> __device__ T reduce_threads(T value, int size, Combine combine) {
  for (int distance = min(size, 32) / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(~0U, value, distance));
  }
  if (size > 32) {
    __shared__ T by_warp[team_block / 32];
    __syncthreads();
    if (threadIdx.x % 32 == 0) {
      by_warp[threadIdx.x / 32] = value;
    }
    __syncthreads();
    const T* own = by_warp + (threadIdx.x & -size) / 32;
    value = own[0];
#pragma unroll 1
    for (int warp = 1; warp < size / 32; ++warp) {
      value = combine(value, own[warp]);
    }
  }
  return value;
}

template <class T> __device__ T sum_threads(T value, int size) {
  return reduce_threads(value, size, [](T a, T b) { return a + b; });
}

struct RowTeams {
  explicit RowTeams(const Rows& shape)
      : rows(shape.count), channels(static_cast<int>(shape.channels)),
        packs(static_cast<int>(shape.packs_per_row())), dtype(shape.dtype) {
    // Two threads side by side fill a sector of 32 bytes.
    const int wanted = std::max((packs + held_packs - 1) / held_packs, std::min(packs, 2));
    shift = std::countr_zero(std::bit_ceil<unsigned>(std::min(wanted, team_block)));
  }

  constexpr int per_block() const { return team_block >> shift; }
  constexpr unsigned blocks() const {
    return static_cast<unsigned>(((rows << shift) + team_block - 1) / team_block);
  }

  __device__ int size() const { return 1 << shift; }
  __device__ int lane() const { return static_cast<int>(threadIdx.x) & (size() - 1); }
  __device__ std::int64_t row() const {
    return (std::int64_t{blockIdx.x + skipped_blocks} * team_block + threadIdx.x) >> shift;
  }
  /// The last block's other threads still take part in reductions.
  __device__ bool has_row() const { return row() < rows; }
  __device__ bool leads() const { return has_row() && lane() == 0; }

  /// The row's entry in an array that may be null, or else 0.
  template <class T> __device__ T entry(const T* by_row) const {
    return by_row != nullptr && has_row() ? by_row[row()] : 0;
  }

  __device__ std::int64_t pack(int column) const { return row() * packs + column; }
  __device__ Typed typed(const void* data) const { return {data, dtype}; }

  __device__ float sum(float value) const { return sum_threads(value, size()); }
  __device__ float mean(float value) const { return sum(value) / static_cast<float>(channels); }

  __device__ void store(void* data, int column, const Floats& value) const {
    store_floats(data, dtype, pack(column), with_padding(value, column, channels));
  }

  __device__ void store(const Results& to, int column, const Floats& value) const {
    store_results(to, pack(column), with_padding(value, column, channels));
  }

  std::int64_t rows;
  int channels;
  int packs; ///< In a row.
  bh_dtype dtype;
  int shift = 0;
  unsigned skipped_blocks = 0; ///< For a block that goes on to the rows of a later one.
};

/// A thread's share of its team's row, in each of some tensors.
template <int Inputs> class RowReader {
public:
  /// The padding channels read as `fill`.
  __device__ RowReader(const RowTeams& teams, const std::array<Typed, Inputs>& data, float fill = 0)
      : teams_(teams), data_(data), fill_(fill), packs_(teams.has_row() ? teams.packs : 0) {
    load(teams.lane());
  }

  /// Calls use(column, packs) for each column of the share, with a pack of each tensor.
  template <class Use> __device__ void each(Use use) {
    const int step = held_packs * teams_.size();
#pragma unroll 1
    for (int first = teams_.lane(); first < packs_; first += step) {
      if (first != first_) {
        load(first);
      }
#pragma unroll
      for (int k = 0; k < held_packs; ++k) {
        if (column(k) < packs_) {
          Floats packs[Inputs];
#pragma unroll
          for (int i = 0; i < Inputs; ++i) {
            packs[i] =
                with_padding(held_[k][i].floats(data_[i].dtype), column(k), teams_.channels, fill_);
          }
          use(column(k), packs);
        }
      }
    }
  }

private:
  __device__ int column(int k) const { return first_ + k * teams_.size(); }

  __device__ void load(int first) {
    first_ = first;
    const std::int64_t start = teams_.row() * teams_.packs;
#pragma unroll
    for (int k = 0; k < held_packs; ++k) {
#pragma unroll
      for (int i = 0; i < Inputs; ++i) {
        held_[k][i] = column(k) < packs_
                          ? RawPack::load(data_[i].data, data_[i].dtype, start + column(k))
                          : RawPack{};
      }
    }
  }

  const RowTeams& teams_;
  std::array<Typed, Inputs> data_;
  float fill_;
  int packs_;
  int first_ = 0;
  RawPack held_[held_packs][Inputs];
};

template <class Body>
__global__ void __launch_bounds__(team_block, 4 / Body::inputs)
    for_each_row(const RowTeams teams, const Body body) {
  wait_for_prior_grids();
  launch_dependent_grids();
  body(teams);
}

/// Runs body(teams) in every thread of every team. Body has the number `inputs` of its reader.
template <class Body> void launch_teams(const Rows& rows, cudaStream_t stream, const Body& body) {
  const RowTeams teams(rows);
  launch(for_each_row<Body>, {teams.blocks(), team_block}, stream, teams, body);
}

} // namespace bh::cuda
