// What the attention kernels share. A block keeps some tokens of one head in shared memory, its
// *resident* rows, and streams the other side's tokens past them in steps. Each warp owns some of
// the resident rows, so warps exchange no sums.
#pragma once

#include "common/cuda/approximations.cuh"
#include "common/cuda/attention.hpp"
#include "common/cuda/shared_tiles.cuh"
#include "common/divisor.hpp"

namespace bh::cuda {

/// What the gradient of the keys needs to know of a query.
struct alignas(8) QueryStatistics {
  float log2_sum_exp;
  float delta; ///< dy · y
};

struct AttentionGrid {
  int tiles;      ///< Blocks along the resident tokens.
  int head_group; ///< How many heads' blocks are interleaved.
  int stages;
};

/// Over the four lanes that share a row of a fragment.
__device__ inline float quad_sum(float value) {
  value += __shfl_xor_sync(~0U, value, 1);
  return value + __shfl_xor_sync(~0U, value, 2);
}

__device__ inline float quad_max(float value) {
  value = fmaxf(value, __shfl_xor_sync(~0U, value, 1));
  return fmaxf(value, __shfl_xor_sync(~0U, value, 2));
}

__device__ inline std::uint64_t low_bits(int count) {
  return count >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << max(count, 0)) - 1;
}

/// Calls body(value, column) for what a lane holds of its `row`-th row. Columns count from
/// fragment_column().
template <int M, int N>
__device__ void for_each_in_row(float (&sums)[M][N][4], int row, const auto& body) {
#pragma unroll
  for (int j = 0; j < 2 * N; ++j) {
    body(sums[row / 2][j / 2][row % 2 * 2 + j % 2], j / 2 * 8 + j % 2);
  }
}

/// The value that `for_each_in_row` visits at that place.
template <int M, int N> __device__ float& held(float (&sums)[M][N][4], int row, int column) {
  return sums[row / 2][column / 8][row % 2 * 2 + column % 2];
}

/// Causal blocks differ in length, so the long ones of many heads go first: of enough to fill the
/// GPU, and of few enough to stay in L2.
inline int head_group(const AttentionProblem& problem) {
  const std::int64_t heads = problem.all_heads();
  return problem.causal ? divide_up(heads, std::max<std::int64_t>(heads / 64, 1)) : 1;
}

inline std::uint64_t statistics_bytes(const AttentionProblem& problem) {
  return problem.backward ? sizeof(QueryStatistics) * problem.all_heads() * problem.queries : 0;
}

enum class Resident : std::uint8_t { queries, keys };

/// Where a block is, and what it may see. The kernels' blocks derive from it, and add their loads
/// and products.
template <class Tiling, Resident Side> class AttentionBlock {
  using T = typename Tiling::Element;
  static constexpr bool fixed = Tiling::fixed;
  static constexpr int step = Tiling::step;

public:
  /// Within a group of heads, the blocks with the most causal work come first.
  __device__ AttentionBlock(const AttentionProblem& problem, const AttentionGrid& grid)
      : problem_(problem) {
    const int index = static_cast<int>(blockIdx.x);
    const int first_head = index / (grid.head_group * grid.tiles) * grid.head_group;
    const int group = min(grid.head_group, static_cast<int>(gridDim.x) / grid.tiles - first_head);
    const int place = index - first_head * grid.tiles;
    const int tile = Side == Resident::keys ? place / group : grid.tiles - 1 - place / group;
    sequence_ = (first_head + place % group) / problem.heads;
    head_ = (first_head + place % group) % problem.heads;
    first_row_ = tile * rows();
  }

  /// The first token of this warp, and a lane's `row`-th.
  __device__ int warp_token() const { return first_row_ + warp_row(); }
  __device__ int token(int row) const { return warp_token() + fragment_row() + 8 * row; }

  __device__ std::int64_t log_sum_exp_index(int query) const {
    return (std::int64_t{sequence_} * problem_.queries + query) * problem_.heads + head_;
  }

  /// This head's, in scratch memory.
  __device__ QueryStatistics* statistics(void* scratch) const {
    return static_cast<QueryStatistics*>(scratch) +
           (std::int64_t{sequence_} * problem_.heads + head_) * problem_.queries;
  }

  __device__ bool is_visible(const std::int32_t* mask, int key) const {
    return key < problem_.keys &&
           (mask == nullptr ||
            mask[std::int64_t{sequence_ / problem_.rows} * problem_.keys + key] != 0);
  }

  __device__ GlobalMatrix<T> matrix(const AttentionTensor& tensor, int tokens) const {
    const int size = problem_.head_size;
    return {tensor.data,
            std::int64_t{sequence_} * tokens * tensor.pitch + (tensor.first_channel + head_ * size),
            tensor.pitch,
            tokens,
            size,
            problem_.dtype,
            problem_.dtype == BH_F32 && size % chunk_of<float> == 0};
  }

  /// Sets a score to -∞ unless bits_of(its resident token) has the bit of its column.
  __device__ void hide(auto& scores, const auto& bits_of) const {
#pragma unroll
    for (int row = 0; row < Tiling::lane_rows; ++row) {
      const std::uint64_t bits = bits_of(token(row)) >> fragment_column();
      for_each_in_row(scores, row, [&](float& score, int column) {
        const auto word = static_cast<unsigned>(bits >> (column & 32));
        score = (word & 1U << column % 32) != 0 ? score : -INFINITY;
      });
    }
  }

  /// Hides what the mask, the end of the keys and causality hide from the resident queries.
  __device__ void hide_keys(auto& scores, int first, std::uint64_t visible) const {
    if (visible != low_bits(step) || (problem_.causal && first + step - 1 > warp_token())) {
      hide(scores, [&](int query) {
        return visible & low_bits(problem_.causal ? query - first + 1 : step);
      });
    }
  }

  /// Whether this lane stores what there is one of for its rows.
  __device__ static bool leads_row() { return fragment_column() == 0 && first_channel() == 0; }

protected:
  __device__ static int threads() {
    return fixed ? 32 * Tiling::warps : static_cast<int>(blockDim.x);
  }
  __device__ static int rows() { return threads() / 32 * Tiling::warp_rows; }
  __device__ static int warp_row() {
    return static_cast<int>(threadIdx.x / 32) * Tiling::warp_rows;
  }
  __device__ static int first_channel() {
    return fixed ? 0 : static_cast<int>(blockIdx.y) * Tiling::width;
  }
  __device__ int resident_tokens() const {
    return Side == Resident::keys ? problem_.keys : problem_.queries;
  }
  /// The steps in which the resident tokens may see one of the others.
  __device__ int first_step() const {
    return Side == Resident::keys && problem_.causal ? first_row_ / step : 0;
  }
  __device__ int end_step() const {
    const int keys = problem_.causal ? min(problem_.keys, first_row_ + rows()) : problem_.keys;
    return ((Side == Resident::keys ? problem_.queries : keys) + step - 1) / step;
  }

  /// Starts to copy those of a step's queries, with zeros beyond the last.
  __device__ void load_statistics(int stage, void* scratch, int first) const {
    static_assert(step <= 32 * (fixed ? Tiling::warps : 1), "A thread loads one query's.");
    if (const int own = static_cast<int>(threadIdx.x); own < step) {
      cp_async_8(staged_statistics(stage) + own, statistics(scratch) + first + own,
                 first + own < problem_.queries);
    }
  }

  __device__ static QueryStatistics* staged_statistics(int stage) {
    return reinterpret_cast<QueryStatistics*>(dynamic_shared()) + stage * step;
  }

  __device__ std::uint64_t visible_keys(const std::int32_t* mask, int first) const {
    if (mask == nullptr) {
      return low_bits(min(step, problem_.keys - first));
    }
    std::uint64_t bits = 0;
#pragma unroll
    for (int i = 0; i < step; i += 32) {
      const int key = first + i + static_cast<int>(threadIdx.x % 32);
      bits |= std::uint64_t{__ballot_sync(~0U, is_visible(mask, key))} << i;
    }
    return bits & low_bits(step);
  }

  const AttentionProblem& problem_;
  int sequence_; // Sample and row.
  int head_;
  int first_row_;
};

} // namespace bh::cuda
