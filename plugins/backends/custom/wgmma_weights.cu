// The weight gradient of the half types on Hopper:
//
//     dfilter[filter][tap, c] = dy[position][filter] * pixels[position][tap, c]
//
// Both operands arrive with a position on each line, so they are MN-major. Bound as the forward
// pass is, and where the sum is split, also by writing and adding the partial sums.
#include "backends/custom/wgmma_gradient.cuh"
#include "common/cuda/packs.cuh"

namespace bh::custom {
namespace {

template <class Shape> using Tile = GradientTile<Shape::rows, Shape::columns / 64, 64>;

template <class Shape>
__device__ void load_steps(Ring<Shape>& ring, const TensorMaps& maps, const Geometry& geometry,
                           const Tile<Shape>& tile) {
  const PixelLoader<Tile<Shape>> pixels(geometry, tile);
  for (int step = 0; step < tile.steps; ++step) {
    const int row = (tile.first_step + step) * 64;
    ring.produce((Shape::groups + tile.used_boxes) * box_bytes, [&](unsigned a, unsigned b,
                                                                    const Barrier& barrier) {
#pragma unroll
      for (int i = 0; i < Shape::groups; ++i) {
        tma_load_tiled(a + i * box_bytes, maps.a, {tile.first_filter + i * 64, 0, row}, barrier);
      }
      pixels.load(b, maps.b, row, barrier);
    });
  }
}

/// The bias's gradient, as one warp's sums of dy for its 16 filters. All tiles of a row have the
/// same dy, so they take its warps in turn.
template <class T, class Shape> class BiasSums {
public:
  __device__ BiasSums(const WgradArgs& args, const Tile<Shape>& tile)
      : wanted_(args.dbias.data != nullptr &&
                threadIdx.x / 32 % tile.column_tiles == tile.first_box / Tile<Shape>::boxes) {}

  /// `a` is the warpgroup's box, whose lines are swizzled.
  __device__ void add(unsigned a) {
    if (wanted_) {
      const unsigned first = a + threadIdx.x % 16 * line_bytes + (pack() ^ threadIdx.x % 8) * 16;
#pragma unroll
      for (int line = 0; line < 64; line += 16) {
        sums_ = sums_ + cuda::convert_pack<float>(load_shared_pack<T>(first + line * line_bytes));
      }
    }
  }

  __device__ void put(const WgradArgs& args, int first_filter) const {
    const int filter = first_filter + static_cast<int>(threadIdx.x / 16) * pack_size;
#pragma unroll
    for (int i = 0; wanted_ && i < pack_size; ++i) {
      float total = sums_.at[i];
#pragma unroll
      for (int distance = 8; distance > 0; distance /= 2) {
        total += __shfl_xor_sync(~0U, total, distance);
      }
      if (threadIdx.x % 16 == i && filter < args.geometry.result_channels) {
        args.put_bias(blockIdx.y, filter + i, total);
      }
    }
  }

private:
  __device__ static unsigned pack() { return threadIdx.x % 128 / 16; }

  bool wanted_;
  Floats sums_{};
};

template <class T, class Shape>
__device__ void multiply_gradient(Ring<Shape>& ring, const WgradArgs& args,
                                  const Tile<Shape>& tile) {
  float sums[1][Shape::columns / 2]{};
  BiasSums<T, Shape> bias(args, tile);
  const auto multiply = [&](unsigned a, unsigned b) {
    warpgroup_arrive();
#pragma unroll
    for (int part = 0; part < 4; ++part) {
      wgmma<T, true, true>(sums[0], smem_descriptor<true>(a, part), smem_descriptor<true>(b, part));
    }
  };
  ring.consume(tile.steps, multiply, [&](unsigned a) { bias.add(a); });
  ring.stage(sums);
  bias.put(args, tile.first_filter);
}

template <class T, class Shape>
__global__ void __launch_bounds__(Shape::threads, Shape::blocks_per_sm)
    wgmma_weights(const __grid_constant__ TensorMaps maps, const __grid_constant__ WgradArgs args,
                  const __grid_constant__ RingLayout layout, int steps_per_split) {
  const Geometry& geometry = args.geometry;
  const Tile<Shape> tile(geometry, steps_per_split);
  Ring<Shape> ring(maps, layout);
  if (!ring.consumes()) {
    if (elect_one()) {
      load_steps(ring, maps, geometry, tile);
    }
    return;
  }
  multiply_gradient<T>(ring, args, tile);
  write_gradient<Shape::rows, Shape::consumers>(
      args, ring.staged(), tile.first_filter,
      [&](int column) { return tile.element(geometry, column); });
}

template <class T, class Shape>
void run(const WeightsPlan& plan, const Stream& stream, const Operands& operands) {
  const Geometry& geometry = plan.task.geometry;
  const bh_dtype dtype = plan.task.dtype;
  const TensorMaps maps{
      tiled_map({operands.first, dtype}, {geometry.result_channels, 1, geometry.rows}, 64),
      im2col_map({operands.second, dtype}, geometry, 64)};
  const WgradArgs args(plan.task, operands, plan.tiling.splits > 1);
  launch(wgmma_weights<T, Shape>, grid_of<Shape>(plan), stream, maps, args, plan.ring,
         plan.tiling.steps);
  add_partials(args, plan.tiling.splits, stream);
}

template <class T, class... Shapes> void add_engines(const Task& task, Engines& engines) {
  const Geometry& geometry = task.geometry;
  const int boxes = geometry.taps() * divide_up(geometry.source_channels, 64);
  (add_wgrad_engines(task, Shapes::with_epilogue(StagingTile<Shapes::columns>::bytes(Shapes::rows)),
                     {Shapes::rows, Shapes::columns,
                      divide_up(geometry.result_channels, Shapes::rows),
                      divide_up(boxes, Shapes::columns / 64), divide_up(geometry.rows, 64)},
                     run<T, Shapes>, 0, engines),
   ...);
}

} // namespace

void wgmma_wgrad_engines(const Task& task, Engines& engines) {
  with_half_type(task.dtype, [&](auto zero) {
    add_engines<decltype(zero), WgmmaShape<64, 64, 4>, WgmmaShape<64, 128, 3>,
                WgmmaShape<64, 192, 2>, WgmmaShape<128, 64, 3>, WgmmaShape<128, 128, 2>,
                WgmmaShape<128, 192, 1>, WgmmaShape<128, 256, 1>, WgmmaShape<192, 192, 1>>(task,
                                                                                           engines);
  });
}

} // namespace bh::custom
