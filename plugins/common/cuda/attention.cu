// The tilings that attention is built for, and the choice among them.
#include "common/cuda/attention_kernels.cuh"
#include "common/cuda/attention_warps.cuh"

#include <climits>
#include <optional>

namespace bh::cuda {
namespace {

// The first three are for the half types, with heads of up to 32, up to 64, and more channels.

template <class T> struct TinyHeads {
  using Forward = WarpTiling<MmaProducts<T>, 32, true, 4, 32, 64, 3>;
  using Queries = WarpTiling<MmaProducts<T>, 32, true, 4, 32, 32, 3>;
  using Keys = WarpTiling<MmaProducts<T>, 32, true, 4, 32, 32, 3>;
};

template <class T> struct SmallHeads {
  using Forward = WarpTiling<MmaProducts<T>, 64, true, 4, 32, 64, 2>;
  using Queries = WarpTiling<MmaProducts<T>, 64, true, 4, 16, 64, 3>;
  using Keys = WarpTiling<MmaProducts<T>, 64, true, 4, 16, 64, 3>;
};

template <class T> struct LargeHeads {
  using Forward = WarpTiling<MmaProducts<T>, 128, false, 8, 16, 64, 2>;
  using Queries = WarpTiling<MmaProducts<T>, 128, false, 4, 16, 32, 3>;
  using Keys = WarpTiling<MmaProducts<T>, 128, false, 4, 16, 32, 2>;
};

/// Tiles of floats take any type and any head.
template <class Products, int Warps = 4, int Step = 32> struct AnyHeads {
  using Forward = WarpTiling<Products, 64, false, Warps, 16, Step, 3>;
  using Queries = Forward;
  using Keys = Forward;
};

struct KernelLaunch {
  void (*kernel)(AttentionProblem, AttentionOperands, AttentionGrid);
  LaunchConfig config;
  AttentionGrid grid;
};

/// With the most warps, and then the most stages, that fit in shared memory.
template <class Tiling>
std::optional<KernelLaunch> configure(decltype(KernelLaunch::kernel) kernel,
                                      const AttentionProblem& problem, int resident_tokens) {
  if (!can_run<typename Tiling::Products>(kernel)) {
    return {};
  }
  const std::int64_t heads = problem.all_heads();
  for (int warps = Tiling::warps; warps >= (Tiling::fixed ? Tiling::warps : 1); warps /= 2) {
    const int rows = warps * Tiling::warp_rows;
    const int tiles = divide_up(resident_tokens, rows);
    for (int stages = 2; stages >= (Tiling::fixed ? 2 : 1); --stages) {
      const int bytes =
          Tiling::shared_bytes(problem.head_size, stages, problem.backward ? 2 * rows : rows);
      if (bytes <= max_shared_bytes() && heads * tiles <= INT_MAX) {
        const dim3 blocks(heads * tiles, divide_up(problem.head_size, Tiling::width));
        return KernelLaunch{
            kernel, {blocks, dim3(32 * warps), bytes}, {tiles, head_group(problem), stages}};
      }
    }
  }
  return {};
}

template <class Tilings> std::optional<AttentionEngine> engine_of(const AttentionProblem& problem) {
  using Forward = typename Tilings::Forward;
  using Queries = typename Tilings::Queries;
  using Keys = typename Tilings::Keys;
  std::optional<KernelLaunch> first;
  std::optional<KernelLaunch> second;
  if (problem.backward) {
    first = configure<Queries>(attention_query_gradient<Queries>, problem, problem.queries);
    second = configure<Keys>(attention_key_gradients<Keys>, problem, problem.keys);
  } else {
    first = configure<Forward>(attention_forward<Forward>, problem, problem.queries);
  }
  if (!first || (problem.backward && !second)) {
    return {};
  }
  const auto run = [=](const AttentionOperands& operands, cudaStream_t stream) {
    launch(first->kernel, first->config, stream, problem, operands, first->grid);
    if (second) {
      launch(second->kernel, second->config, stream, problem, operands, second->grid);
    }
  };
  return AttentionEngine{std::string("flash attention, ") + Forward::Products::name,
                         Forward::Products::tensor_cores, statistics_bytes(problem), run};
}

/// Of one matrix after another.
struct Transpose {
  const float* from;
  float* to;
  std::int64_t rows;
  std::int64_t columns;

  __device__ void operator()(std::int64_t i) const {
    const std::int64_t place = i % (rows * columns);
    to[i] = from[i - place + place % rows * columns + place / rows];
  }
};

} // namespace

AttentionEngine attention_engine(const AttentionProblem& problem) {
  require_gpu_type(problem.dtype);
  const bool half = problem.dtype != BH_F32;
  std::optional<AttentionEngine> engine;
  if (half && problem.head_size % pack_size == 0) {
    with_half_type(problem.dtype, [&](auto zero) {
      using T = decltype(zero);
      engine = problem.head_size <= 32   ? engine_of<TinyHeads<T>>(problem)
               : problem.head_size <= 64 ? engine_of<SmallHeads<T>>(problem)
                                         : engine_of<LargeHeads<T>>(problem);
    });
  }
  if (!engine && (half || problem.allow_tf32)) { // tf32 holds both half types exactly.
    engine = engine_of<AnyHeads<MmaProducts<float>>>(problem);
  }
  if (!engine) {
    engine = engine_of<AnyHeads<FmaProducts>>(problem);
  }
  if (!engine) { // The largest heads, on cards with 64 KiB of shared memory.
    engine = engine_of<AnyHeads<FmaProducts, 1, 8>>(problem);
  }
  if (!engine) {
    throw Unsupported("its heads are too large or too many for this GPU");
  }
  return *engine;
}

void transpose_log_sum_exp(const AttentionProblem& problem, const float* from, float* to,
                           bool to_heads_first, cudaStream_t stream) {
  launch_flat(problem.all_heads() * problem.queries, stream,
              Transpose{from, to, to_heads_first ? problem.queries : problem.heads,
                        to_heads_first ? problem.heads : problem.queries});
}

} // namespace bh::cuda
