// Both convolutions before a residual add, in one set of accumulators, so that neither result is
// stored. Each has a scale for each channel, from its batch norm:
//
//     result = (shortcut * ratio + product) * scale + shift
//
// Bound by device memory where the sums are short, as in a bottleneck.
#include "backends/custom/wgmma_gather.cuh"

namespace bh::custom {
namespace {

constexpr Pass forward = Pass::forward;

/// What the kernel needs beside its GatherArgs, whose epilogue only clips.
struct PairArgs {
  Geometry geometry; ///< The shortcut's.
  Shortcut shortcut;
  const void* bias;
  cuda::Affine affine;
};

/// The ratio, scale and shift of a block's channels, in shared memory.
template <class T, class Shape> class ChannelFactors {
  enum Factor : std::uint8_t { ratio, scale, shift };

public:
  __device__ explicit ChannelFactors(const GatherWork& work)
      : table_(reinterpret_cast<float*>(Ring<Shape>::memory() + work.spare_offset)) {}

  /// By all threads that multiply.
  __device__ void fill(const PairArgs& pair, int first_channel) const {
    const int pack = static_cast<int>(threadIdx.x);
    const int column = first_channel / pack_size + pack;
    if (pack < Shape::columns / pack_size && column < pair.geometry.result_channels / pack_size) {
      const cuda::AffineColumn<T> first(pair.shortcut.affine, pair.shortcut.bias, column);
      const cuda::AffineColumn<T> second(pair.affine, pair.bias, column);
      const Floats scales = cuda::map_elements(usable_scale, first.scale(), second.scale());
      const auto divide = [](float a, float b) { return b == 0 ? 0.0F : a / b; };
      cuda::store_pack(of(ratio), pack, cuda::map_elements(divide, first.scale(), scales));
      cuda::store_pack(of(scale), pack, scales);
      cuda::store_pack(of(shift), pack, first.shift() + second.shift());
    }
    named_barrier<Shape::consumers>();
  }

  /// Between the two products.
  __device__ void apply_ratio(TileSums<Shape>& sums) const {
    update(sums, [&](float sum, int column) { return sum * of(ratio)[column]; });
  }

  __device__ void apply_scale(TileSums<Shape>& sums) const {
    update(sums,
           [&](float sum, int column) { return sum * of(scale)[column] + of(shift)[column]; });
  }

private:
  /// A gamma may be 0. This keeps the ratio finite, and changes far less than a rounding does.
  __device__ static float usable_scale(float first, float second) {
    const float least = 0x1p-40F * fabsf(first);
    return fabsf(second) < least ? least : second;
  }

  __device__ float* of(Factor factor) const {
    return static_cast<float*>(__builtin_assume_aligned(table_, 16)) + factor * Shape::columns;
  }

  __device__ static void update(TileSums<Shape>& sums, auto map) {
    const int own = static_cast<int>(threadIdx.x % 4) * 2;
#pragma unroll
    for (int m_tile = 0; m_tile < Shape::m_tiles; ++m_tile) {
      fence_accumulators(sums[m_tile]);
#pragma unroll
      for (int i = 0; i < Shape::columns / 2; ++i) {
        sums[m_tile][i] = map(sums[m_tile][i], i / 4 * 8 + own + i % 2);
      }
      fence_accumulators(sums[m_tile]);
    }
  }

  float* table_;
};

template <class T, class Shape>
__global__ void __launch_bounds__(Shape::threads, Shape::blocks_per_sm)
    wgmma_pair(const __grid_constant__ TensorMaps maps,
               const __grid_constant__ TensorMaps shortcut_maps,
               const __grid_constant__ GatherArgs args, const __grid_constant__ PairArgs pair,
               const __grid_constant__ GatherWork work) {
  if (threadIdx.x == 0) {
    prefetch_filter(args.filter, work.prefetched_bytes);
    prefetch_map(shortcut_maps.a);
    prefetch_map(shortcut_maps.b);
  }
  if constexpr (Shape::has_writers) {
    Consumer<T, Shape, forward>::init_barriers(work);
  }
  Ring<Shape> ring(maps, work.ring);
  const TileScheduler<Shape> scheduler{args.geometry, work};
  const ChannelFactors<T, Shape> factors(work);
  if (ring.consumes()) {
    factors.fill(pair, scheduler.first_channel());
  }
  const int2 shortcut_terms{0, pair.geometry.source_channels};
  const auto of_shortcut = [&](const GatherTile& tile) {
    return GatherTile{tile.first_row,          tile.first_channel,     0, 0,
                      pair.geometry.h.taps(0), pair.geometry.w.taps(0)};
  };
  const auto load = [&](const GatherTile& tile) {
    load_tile<T, Shape, forward>(ring, work.ring, shortcut_maps, pair.geometry, of_shortcut(tile),
                                 shortcut_terms);
    load_tile<T, Shape, forward>(ring, work.ring, maps, args.geometry, tile, scheduler.terms());
  };
  const auto products = [&](const GatherTile& tile, TileSums<Shape>& sums) {
    accumulate<T, Shape, forward>(ring, of_shortcut(tile), shortcut_terms, sums);
    factors.apply_ratio(sums);
    accumulate<T, Shape, forward>(ring, tile, scheduler.terms(), sums);
    factors.apply_scale(sums);
  };
  run_tiles<T, Shape, forward>(ring, args, scheduler, load, products);
}

template <class T, class Shape>
void run(const Geometry& shortcut, const GatherPlan& plan, const Stream& stream,
         const Operands& operands) {
  const Epilogue& epilogue = operands.epilogue;
  GatherArgs args(plan.geometry, operands);
  args.bias = args.affine.gamma = nullptr;
  launch(
      wgmma_pair<T, Shape>, grid_of<Shape>(plan), stream,
      gather_maps<T, Shape, forward>(plan, plan.geometry, operands.first, operands.second),
      gather_maps<T, Shape, forward>(plan, shortcut, epilogue.shortcut.x, epilogue.shortcut.filter),
      args, PairArgs{shortcut, epilogue.shortcut, epilogue.bias, epilogue.affine},
      plan.work_for(operands));
}

template <class T, class... Shapes>
void add_engines(const Task& task, const Geometry& shortcut, Engines& engines) {
  (add_gather_engines<T, Shapes, forward>(task, std::bind_front(run<T, Shapes>, shortcut), engines),
   ...);
}

} // namespace

void wgmma_pair_engines(const Task& task, Engines& engines) {
  if (!task.shortcut || !is_half(task.dtype)) {
    return;
  }
  const Geometry shortcut = geometry_of(*task.shortcut, forward);
  if (!fits_im2col_map(task.geometry) || !fits_im2col_map(shortcut)) {
    return;
  }
  with_half_type(task.dtype, [&](auto zero) {
    add_engines<decltype(zero), WgmmaShape<64, 128, 3>, WgmmaShape<128, 64, 3>,
                WgmmaShape<128, 128, 2>, WgmmaShape<64, 64, 2, true>,
                WgmmaShape<128, 128, 1, true>>(task, shortcut, engines);
  });
}

} // namespace bh::custom
