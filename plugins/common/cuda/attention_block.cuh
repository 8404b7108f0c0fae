// What the attention kernels share. A block keeps some tokens of one head in shared memory, its
// *resident* rows, and streams the other side's tokens past them in steps. Each warp owns some of
// the resident rows, so warps exchange no sums.
#pragma once

#include "common/cuda/attention.hpp"
#include "common/cuda/warp_products.cuh"

namespace bh::cuda {

/// A block makes `Width` channels of its results; a larger head takes several blocks, each of which
/// computes all scores. `Fixed` pads smaller heads to that width and makes every size a constant.
/// Otherwise the block may have fewer warps and one stage, as shared memory allows.
template <class P, int Width, bool Fixed, int Warps, int WarpRows, int Step, int BlocksPerSm>
struct AttentionTiling {
  using Products = P;
  using Element = typename P::Element;
  static constexpr int width = Width;
  static constexpr bool fixed = Fixed;
  static constexpr int warps = Warps;
  static constexpr int warp_rows = WarpRows;
  static constexpr int step = Step;
  static constexpr int blocks_per_sm = BlocksPerSm;
  static_assert(Width % column_group == 0 && WarpRows % 16 == 0);
  static_assert(Step <= 64 && Step % (4 * Warps) == 0);

  using Scores = float[WarpRows / 16][Step / 8][4];
  using Results = float[WarpRows / 16][Width / 8][4];
  /// A lane's rows: the i-th is fragment_row() + 8i.
  static constexpr int lane_rows = WarpRows / 8;

  static constexpr int pitch(int head_size) {
    return (Fixed ? Width : (head_size + column_group - 1) & -column_group) + chunk_of<Element>;
  }

  /// Shared memory holds two steps' QueryStatistics, two tiles for each stage, and the resident
  /// ones.
  static constexpr int statistics_bytes = 2 * Step * static_cast<int>(sizeof(float2));
  static constexpr int shared_bytes(int head_size, int stages, int resident_rows) {
    return statistics_bytes + (2 * stages * Step + resident_rows) * pitch(head_size) *
                                  static_cast<int>(sizeof(Element));
  }
};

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

inline constexpr float log2_e = 1.44269504F;

__device__ inline float fast_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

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

enum class Resident : std::uint8_t { queries, keys };

template <class Tiling, Resident Side> class AttentionBlock {
  using T = typename Tiling::Element;
  using Products = typename Tiling::Products;
  using Scores = typename Tiling::Scores;
  using Results = typename Tiling::Results;
  static constexpr bool fixed = Tiling::fixed;
  static constexpr int step = Tiling::step;

public:
  using Tile = SharedTile<T>;

  /// Within a group of heads, the blocks with the most causal work come first.
  __device__ AttentionBlock(const AttentionProblem& problem, const AttentionGrid& grid)
      : problem_(problem), stages_(fixed ? 2 : grid.stages) {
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

  __device__ static QueryStatistics* staged_statistics(int stage) {
    return reinterpret_cast<QueryStatistics*>(dynamic_shared()) + stage * step;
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

  /// Starts to load the `index`-th resident tile, and returns this warp's rows of it.
  __device__ Tile load_resident(int index, const AttentionTensor& tensor) const {
    const Tile to = tile_at(2 * stages_ * step + index * rows());
    load_tile<fixed>(to, matrix(tensor, resident_tokens()).from(first_row_, 0), rows(), depth(),
                     threads());
    return to.from(warp_row(), 0);
  }

  /// Calls body(first key, visible keys as bits, k, v) for each step in which the warp sees a key.
  __device__ void for_each_key_step(const AttentionOperands& operands, const auto& body) const {
    const int end = problem_.causal ? min(problem_.keys, first_row_ + rows()) : problem_.keys;
    const GlobalMatrix<T> k = matrix(operands.k, problem_.keys);
    const GlobalMatrix<T> v = matrix(operands.v, problem_.keys);
    run_pipeline(
        0, (end + step - 1) / step, stages_,
        [&](int index, int stage) { load_step(stage, k, v, index * step); },
        [&](int index, int stage) {
          const int first = index * step;
          const std::uint64_t visible = visible_keys(operands.mask, first);
          if (visible != 0 && warp_token() < problem_.queries &&
              !(problem_.causal && first >= warp_token() + Tiling::warp_rows)) {
            body(first, visible, streamed(stage, 0), streamed(stage, 1));
          }
        });
  }

  /// Calls body(first query, statistics, q, dy) for each step in which a query may see the warp's
  /// keys. Beyond the last query, all three hold zeros.
  __device__ void for_each_query_step(const AttentionOperands& operands, const auto& body) const {
    const int queries = problem_.queries;
    const GlobalMatrix<T> q = matrix(operands.q, queries);
    const GlobalMatrix<T> dy = matrix(operands.dy, queries);
    const QueryStatistics* saved = statistics(operands.scratch);
    static_assert(step <= 32 * (fixed ? Tiling::warps : 1), "A thread loads one query's.");
    run_pipeline(
        problem_.causal ? first_row_ / step : 0, (queries + step - 1) / step, stages_,
        [&](int index, int stage) {
          load_step(stage, q, dy, index * step);
          if (const int own = static_cast<int>(threadIdx.x); own < step) {
            const int query = index * step + own;
            cp_async_8(staged_statistics(stage) + own, saved + query, query < queries);
          }
        },
        [&](int index, int stage) {
          const int first = index * step;
          if (warp_token() < problem_.keys && !(problem_.causal && first + step <= warp_token())) {
            body(first, staged_statistics(stage), streamed(stage, 0), streamed(stage, 1));
          }
        });
  }

  /// scores += resident streamedᵀ
  __device__ void multiply(Scores& scores, Tile resident, Tile streamed) const {
    multiply_tiles<Products, (fixed ? 16 : 1)>(scores, resident, streamed, depth());
  }

  /// results += weights streamed, in this block's channels.
  __device__ void accumulate(Results& results, const Scores& weights, Tile streamed) const {
    Products::accumulate(results, weights, streamed.from(0, first_channel()),
                         fixed ? Tiling::width : problem_.head_size - first_channel());
  }

  /// Sets a score to -∞ unless bits_of(its resident token) has the bit of its column.
  __device__ void hide(Scores& scores, const auto& bits_of) const {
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
  __device__ void hide_keys(Scores& scores, int first, std::uint64_t visible) const {
    if (visible != low_bits(step) || (problem_.causal && first + step - 1 > warp_token())) {
      hide(scores, [&](int query) {
        return visible & low_bits(problem_.causal ? query - first + 1 : step);
      });
    }
  }

  /// After the last step. It overwrites `staging`, the warp's rows of a resident tile.
  __device__ void store(const AttentionTensor& tensor, const Results& results, Tile staging) const {
    const GlobalMatrix<T> to = matrix(tensor, resident_tokens());
#pragma unroll
    for (int i = 0; i < Tiling::warp_rows / 16; ++i) {
      store_sums(to.from(warp_token() + 16 * i, first_channel()), results[i], staging);
    }
  }

  /// Whether this lane stores what there is one of for its rows.
  __device__ static bool leads_row() { return fragment_column() == 0 && first_channel() == 0; }

private:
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
  __device__ int depth() const {
    return fixed ? Tiling::width : (problem_.head_size + Products::depth - 1) & -Products::depth;
  }

  __device__ Tile tile_at(int row) const {
    const Tile all{reinterpret_cast<T*>(dynamic_shared() + Tiling::statistics_bytes),
                   Tiling::pitch(problem_.head_size)};
    return all.from(row, 0);
  }
  __device__ Tile streamed(int stage, int index) const {
    return tile_at((2 * stage + index) * step);
  }

  __device__ void load_step(int stage, const GlobalMatrix<T>& one, const GlobalMatrix<T>& other,
                            int first) const {
    load_tile<fixed>(streamed(stage, 0), one.from(first, 0), step, depth(), threads());
    load_tile<fixed>(streamed(stage, 1), other.from(first, 0), step, depth(), threads());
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
  int stages_;
  int sequence_; // Sample and row.
  int head_;
  int first_row_;
};

} // namespace bh::cuda
