// Attention's blocks on Hopper. A block is one warpgroup with 64 resident tokens. TMA streams the
// others through two stages, and pads heads and sequences with zeros. A warpgroup's softmax and its
// products take turns, so up to five blocks share a multiprocessor and overlap each other's.
#include "backends/custom/wgmma_pipeline.cuh"
#include "common/cuda/attention_kernels.cuh"

#include <climits>

namespace bh::custom {
namespace {

using cuda::AttentionGrid;
using cuda::AttentionProblem;
using cuda::Resident;

constexpr int tile_tokens = 64;
/// A last step of no more than these takes a quarter of the work. A ViT has 3 * 64 + 5 tokens.
constexpr int few_tokens = 16;

struct MappedOperands : cuda::AttentionOperands {
  CUtensorMap resident[2];
  CUtensorMap streamed[2];
};

/// The first `Tokens` of a tile in shared memory, which has a box for every 64 channels.
template <int Tokens> struct HeadTile {
  static constexpr int tokens = Tokens;
  unsigned address;
};

template <int N> __device__ auto flat(float (&sums)[1][N][4]) -> float (&)[4 * N] {
  return reinterpret_cast<float(&)[4 * N]>(sums);
}

template <class Tiling, Resident Side> class WarpgroupBlock;

/// `Residents` is 1 for the forward pass, and 2 for the gradients.
template <class T, int Width, int Residents, int BlocksPerSm> struct WarpgroupTiling {
  using Element = T;
  using Operands = MappedOperands;
  template <Resident Side> using Block = WarpgroupBlock<WarpgroupTiling, Side>;
  template <class Streamed> using Scores = float[1][Streamed::tokens / 8][4];
  using Results = float[1][Width / 8][4];
  static constexpr bool compiled = true;
  static constexpr bool fixed = true;
  static constexpr int width = Width;
  static constexpr int residents = Residents;
  static constexpr int warps = 4;
  static constexpr int warp_rows = 16;
  static constexpr int lane_rows = 2;
  static constexpr int step = tile_tokens;
  static constexpr int blocks_per_sm = BlocksPerSm;

  // Shared memory holds two steps' statistics, a barrier for each stage, and then the tiles.
  static constexpr int barriers_at = 2 * step * sizeof(cuda::QueryStatistics);
  static constexpr int header_bytes = barriers_at + 2 * Barrier::bytes;
  static constexpr int tile_bytes = Width / 64 * box_bytes;
  static constexpr int shared_bytes = header_bytes + swizzle_bytes + (4 + Residents) * tile_bytes;
};

/// Its interface is that of cuda::WarpBlock.
template <class Tiling, Resident Side>
class WarpgroupBlock : public cuda::AttentionBlock<Tiling, Side> {
  using Base = cuda::AttentionBlock<Tiling, Side>;
  using T = typename Tiling::Element;
  using Base::problem_;
  static constexpr int tile_bytes = Tiling::tile_bytes;

public:
  __device__ WarpgroupBlock(const AttentionProblem& problem, const MappedOperands& operands,
                            const AttentionGrid& grid)
      : Base(problem, grid), operands_(operands), tiles_(warp_uniform(shared_address(memory()))),
        issues_(warp_uniform(threadIdx.x / 32) == 0) {
    if (issues_ && elect_one()) {
      full(0).init(1);
      full(1).init(1);
      fence_async_proxy();
    }
    cuda::wait_for_prior_grids();
    cuda::launch_dependent_grids();
    load_step<true>(0);
    load_step<false>(1);
  }

  __device__ HeadTile<tile_tokens> resident(int index) const { return {tile(4 + index)}; }

  __device__ void for_each_key_step(const auto& body) const {
    for_each_step(problem_.keys, [&](int first, int /*stage*/, auto k, auto v) {
      body(first, this->visible_keys(operands_.mask, first), k, v);
    });
  }

  __device__ void for_each_query_step(const auto& body) const {
    for_each_step(problem_.queries, [&](int first, int stage, auto q, auto dy) {
      body(first, Base::staged_statistics(stage), q, dy);
    });
  }

  __device__ static void multiply(auto& scores, auto resident, auto streamed) {
    const auto terms = [](auto tile, int part) {
      return smem_descriptor<false>(tile.address + part / 4 * box_bytes, part % 4);
    };
    warpgroup_arrive();
    wgmma<T, false, false, false>(flat(scores), terms(resident, 0), terms(streamed, 0));
#pragma unroll
    for (int part = 1; part < Tiling::width / 16; ++part) {
      wgmma<T, false, false>(flat(scores), terms(resident, part), terms(streamed, part));
    }
    warpgroup_commit();
  }

  template <int Tokens>
  __device__ static void accumulate(typename Tiling::Results& results, auto& weights,
                                    HeadTile<Tokens> streamed) {
    unsigned rounded[Tokens / 16][4];
#pragma unroll
    for (int i = 0; i < Tokens / 4; ++i) {
      rounded[i / 4][i % 4] = cuda::round_two<T>({flat(weights)[2 * i], flat(weights)[2 * i + 1]});
      asm volatile("" : "+r"(rounded[i / 4][i % 4])::"memory");
    }
    fence_accumulators(flat(results));
    warpgroup_arrive();
#pragma unroll
    for (int part = 0; part < Tokens / 16; ++part) {
      wgmma<T>(flat(results), rounded[part], smem_descriptor<true>(streamed.address, part));
    }
    warpgroup_commit();
  }

  __device__ static void await(auto&... sums) {
    warpgroup_wait();
    (fence_accumulators(flat(sums)), ...);
  }

  __device__ void store(const cuda::AttentionTensor& tensor,
                        const typename Tiling::Results& results) const {
    const cuda::SharedTile<T> staging{reinterpret_cast<T*>(memory()), Tiling::width + pack_size};
    cuda::store_sums(this->matrix(tensor, this->resident_tokens()).from(this->warp_token(), 0),
                     results[0], staging.from(Base::warp_row(), 0));
  }

private:
  __device__ static char* memory() {
    char* start = dynamic_shared() + Tiling::header_bytes;
    return start + (0 - shared_address(start)) % swizzle_bytes;
  }
  __device__ unsigned tile(int index) const { return tiles_ + index * tile_bytes; }
  __device__ static Barrier full(int stage) {
    return {shared_address(dynamic_shared()) + Tiling::barriers_at + stage * Barrier::bytes};
  }
  __device__ int steps() const { return this->end_step() - this->first_step(); }
  __device__ int first_token(int index) const { return (this->first_step() + index) * tile_tokens; }

  __device__ void load(int to, const CUtensorMap& map, int token, int stage) const {
#pragma unroll
    for (int box = 0; box < Tiling::width / 64; ++box) {
      tma_load_tiled_4d(tile(to) + box * box_bytes, map,
                        {box * 64, this->head_, token, this->sequence_}, full(stage));
    }
  }

  /// The resident tiles arrive with the first step.
  template <bool First> __device__ void load_step(int index) const {
    constexpr int residents = First ? Tiling::residents : 0;
    const int stage = index % 2;
    if (index >= steps()) {
      return;
    }
    if (issues_ && elect_one()) {
      full(stage).arrive_expect_tx((2 + residents) * tile_bytes);
#pragma unroll
      for (int i = 0; i < residents; ++i) {
        load(4 + i, operands_.resident[i], this->first_row_, stage);
      }
      load(2 * stage, operands_.streamed[0], first_token(index), stage);
      load(2 * stage + 1, operands_.streamed[1], first_token(index), stage);
    }
    __syncwarp();
    if constexpr (Side == Resident::keys) {
      this->load_statistics(stage, operands_.scratch, first_token(index));
      cp_async_commit();
    }
  }

  /// Frees the stage of the step that has ended, and shows all threads the next one's statistics.
  __device__ static void synchronise() {
    if constexpr (Side == Resident::keys) {
      cp_async_wait<0>();
    }
    __syncthreads();
  }

  __device__ void for_each_step(int tokens, const auto& body) const {
    const auto run = [&]<int Tokens>(int index, HeadTile<Tokens>) {
      const int stage = index % 2;
      full(stage).wait(index / 2 % 2);
      body(first_token(index), stage, HeadTile<Tokens>{tile(2 * stage)},
           HeadTile<Tokens>{tile(2 * stage + 1)});
      synchronise();
    };
    const int all = steps();
    const bool ends_short = all > 0 && tokens - first_token(all - 1) <= few_tokens;
    synchronise();
#pragma unroll 1
    for (int index = 0; index < all - (ends_short ? 1 : 0); ++index) {
      run(index, HeadTile<tile_tokens>{});
      load_step<false>(index + 2);
    }
    if (ends_short) {
      run(all - 1, HeadTile<few_tokens>{});
    }
  }

  const MappedOperands& operands_;
  unsigned tiles_; // Two for each stage, and then the resident ones.
  bool issues_;    // This warp starts the loads.
};

template <class Tiling>
void run(void (*kernel)(AttentionProblem, MappedOperands, AttentionGrid),
         const AttentionProblem& problem, const MappedOperands& operands, int resident_tokens,
         cudaStream_t stream) {
  const int tiles = divide_up(resident_tokens, tile_tokens);
  cuda::launch(kernel, {dim3(problem.all_heads() * tiles), 128, Tiling::shared_bytes}, stream,
               problem, operands, AttentionGrid{tiles, cuda::head_group(problem), 2});
}

template <class T, int Width>
void attend(const AttentionProblem& problem, const cuda::AttentionOperands& given,
            cudaStream_t stream) {
  using Forward = WarpgroupTiling<T, Width, 1, Width == 64 ? 5 : 2>;
  using Queries = WarpgroupTiling<T, Width, 2, Width == 64 ? 4 : 2>;
  using Keys = WarpgroupTiling<T, Width, 2, Width == 64 ? 3 : 2>;
  const auto map = [&](const cuda::AttentionTensor& tensor, int tokens) {
    return heads_map({static_cast<T*>(tensor.data) + tensor.first_channel, problem.dtype},
                     {problem.head_size, problem.heads, tokens, problem.samples * problem.rows},
                     tensor.pitch, tile_tokens);
  };
  const CUtensorMap q = map(given.q, problem.queries);
  MappedOperands operands{given,
                          {q, problem.backward ? map(given.dy, problem.queries) : q},
                          {map(given.k, problem.keys), map(given.v, problem.keys)}};
  if (!problem.backward) {
    run<Forward>(cuda::attention_forward<Forward>, problem, operands, problem.queries, stream);
    return;
  }
  run<Queries>(cuda::attention_query_gradient<Queries>, problem, operands, problem.queries, stream);
  std::swap(operands.resident, operands.streamed);
  run<Keys>(cuda::attention_key_gradients<Keys>, problem, operands, problem.keys, stream);
}

} // namespace

std::optional<cuda::AttentionEngine> wgmma_attention(const AttentionProblem& problem) {
  if (!is_half(problem.dtype) || problem.head_size % pack_size != 0 || problem.head_size > 128 ||
      problem.all_heads() * divide_up(std::max(problem.queries, problem.keys), tile_tokens) >
          INT_MAX) {
    return {};
  }
  cuda::AttentionEngine engine{"flash attention, wgmma", true, cuda::statistics_bytes(problem), {}};
  with_half_type(problem.dtype, [&](auto zero) {
    using T = decltype(zero);
    engine.run = std::bind_front(problem.head_size <= 64 ? attend<T, 64> : attend<T, 128>, problem);
  });
  return engine;
}

} // namespace bh::custom
