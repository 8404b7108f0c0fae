// Attention's blocks where each warp multiplies alone, behind cp.async. They are bound by loads
// from shared memory.
#pragma once

#include "common/cuda/attention_block.cuh"
#include "common/cuda/warp_products.cuh"

namespace bh::cuda {

template <class Tiling, Resident Side> class WarpBlock;

/// A block makes `Width` channels of its results; a larger head takes several blocks, each of which
/// computes all scores. `Fixed` pads smaller heads to that width and makes every size a constant.
/// Otherwise the block may have fewer warps and one stage, as shared memory allows.
template <class P, int Width, bool Fixed, int Warps, int WarpRows, int Step, int BlocksPerSm>
struct WarpTiling {
  using Products = P;
  using Element = typename P::Element;
  using Operands = AttentionOperands;
  template <Resident Side> using Block = WarpBlock<WarpTiling, Side>;
  static constexpr bool compiled = P::compiled;
  static constexpr int width = Width;
  static constexpr bool fixed = Fixed;
  static constexpr int warps = Warps;
  static constexpr int warp_rows = WarpRows;
  static constexpr int step = Step;
  static constexpr int blocks_per_sm = BlocksPerSm;
  static_assert(Width % column_group == 0 && WarpRows % 16 == 0);
  static_assert(Step <= 64 && Step % (4 * Warps) == 0);

  template <class Streamed> using Scores = float[WarpRows / 16][Step / 8][4];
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

template <class Tiling, Resident Side> class WarpBlock : public AttentionBlock<Tiling, Side> {
  using Base = AttentionBlock<Tiling, Side>;
  using T = typename Tiling::Element;
  using Products = typename Tiling::Products;
  using Results = typename Tiling::Results;
  using Base::first_channel, Base::problem_, Base::rows, Base::threads;
  static constexpr bool fixed = Tiling::fixed;
  static constexpr int step = Tiling::step;

public:
  using Base::matrix, Base::warp_token;
  using Tile = SharedTile<T>;

  /// Waits for earlier kernels, and starts to load the resident tiles.
  __device__ WarpBlock(const AttentionProblem& problem, const AttentionOperands& operands,
                       const AttentionGrid& grid)
      : Base(problem, grid), operands_(operands), stages_(fixed ? 2 : grid.stages) {
    wait_for_prior_grids();
    load_resident(0, Side == Resident::keys ? operands.k : operands.q);
    if (problem.backward) {
      load_resident(1, Side == Resident::keys ? operands.v : operands.dy);
    }
  }

  /// This warp's rows of q and dy, or of k and v.
  __device__ Tile resident(int index) const {
    return tile_at(2 * stages_ * step + index * rows() + Base::warp_row());
  }

  /// Calls body(first key, visible keys as bits, k, v) for each step in which the warp sees a key.
  __device__ void for_each_key_step(const auto& body) const {
    const GlobalMatrix<T> k = matrix(operands_.k, problem_.keys);
    const GlobalMatrix<T> v = matrix(operands_.v, problem_.keys);
    run_pipeline(
        0, this->end_step(), stages_,
        [&](int index, int stage) { load_step(stage, k, v, index * step); },
        [&](int index, int stage) {
          const int first = index * step;
          const std::uint64_t visible = this->visible_keys(operands_.mask, first);
          if (visible != 0 && warp_token() < problem_.queries &&
              !(problem_.causal && first >= warp_token() + Tiling::warp_rows)) {
            body(first, visible, streamed(stage, 0), streamed(stage, 1));
          }
        });
  }

  /// Calls body(first query, statistics, q, dy) for each step in which a query may see the warp's
  /// keys. Beyond the last query, all three hold zeros.
  __device__ void for_each_query_step(const auto& body) const {
    const GlobalMatrix<T> q = matrix(operands_.q, problem_.queries);
    const GlobalMatrix<T> dy = matrix(operands_.dy, problem_.queries);
    run_pipeline(
        this->first_step(), this->end_step(), stages_,
        [&](int index, int stage) {
          load_step(stage, q, dy, index * step);
          this->load_statistics(stage, operands_.scratch, index * step);
        },
        [&](int index, int stage) {
          const int first = index * step;
          if (warp_token() < problem_.keys && !(problem_.causal && first + step <= warp_token())) {
            body(first, Base::staged_statistics(stage), streamed(stage, 0), streamed(stage, 1));
          }
        });
  }

  /// scores = resident streamedᵀ
  __device__ void multiply(auto& scores, Tile resident, Tile streamed) const {
#pragma unroll
    for (int row = 0; row < Tiling::lane_rows; ++row) {
      for_each_in_row(scores, row, [](float& score, int) { score = 0; });
    }
    multiply_tiles<Products, (fixed ? 16 : 1)>(scores, resident, streamed, depth());
  }

  /// results += weights streamed, in this block's channels.
  __device__ void accumulate(Results& results, const auto& weights, Tile streamed) const {
    Products::accumulate(results, weights, streamed.from(0, first_channel()),
                         fixed ? Tiling::width : problem_.head_size - first_channel());
  }

  /// The sums of those two may be read only after this.
  __device__ static void await(auto&... /*sums*/) {}

  /// After the last step. It overwrites the warp's rows of a resident tile.
  __device__ void store(const AttentionTensor& tensor, const Results& results) const {
    const GlobalMatrix<T> to = matrix(tensor, this->resident_tokens());
#pragma unroll
    for (int i = 0; i < Tiling::warp_rows / 16; ++i) {
      store_sums(to.from(warp_token() + 16 * i, first_channel()), results[i], resident(0));
    }
  }

private:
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

  __device__ void load_resident(int index, const AttentionTensor& tensor) const {
    load_tile<fixed>(tile_at(2 * stages_ * step + index * rows()),
                     matrix(tensor, this->resident_tokens()).from(this->first_row_, 0), rows(),
                     depth(), threads());
  }

  __device__ void load_step(int stage, const GlobalMatrix<T>& one, const GlobalMatrix<T>& other,
                            int first) const {
    load_tile<fixed>(streamed(stage, 0), one.from(first, 0), step, depth(), threads());
    load_tile<fixed>(streamed(stage, 1), other.from(first, 0), step, depth(), threads());
  }

  const AttentionOperands& operands_;
  int stages_;
};

} // namespace bh::cuda
