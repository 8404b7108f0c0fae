// The weight gradient in tf32 on Hopper, where wgmma reads shared memory only K-major:
//
//     transposed dfilter[tap, c][filter] = pixels[position][tap, c] * dy[position][filter]
//
// The pixels are transposed on their way into registers, and dy by a copy beforehand. The tile is
// transposed back as it is staged. Bound by the tensor cores, plus a read and a write of dy.
#include "backends/custom/wgmma_gradient.cuh"

#include <bench_host/device.hpp>
#include <bench_host/workspace.hpp>

namespace bh::custom {
namespace {

/// A tile's rows come in boxes, each of one tap, 32 channels and the step's 32 positions.
constexpr int side = line_elements<float>;
constexpr int small_box_bytes = side * line_bytes;

template <class Shape> using Tile = GradientTile<Shape::columns, Shape::rows / side, side>;

template <class Shape>
__device__ void load_steps(Ring<Shape>& ring, const TensorMaps& maps, const Geometry& geometry,
                           const Tile<Shape>& tile) {
  const PixelLoader<Tile<Shape>> pixels(geometry, tile);
  for (int step = 0; step < tile.steps; ++step) {
    const int row = (tile.first_step + step) * side;
    ring.produce(tile.used_boxes * small_box_bytes + Shape::columns * line_bytes,
                 [&](unsigned a, unsigned b, const Barrier& barrier) {
                   pixels.load(a, maps.a, row, barrier);
                   tma_load_tiled(b, maps.b, {row, 0, tile.first_filter}, barrier);
                 });
  }
}

/// Which of a warpgroup's 64 channels is in this thread's upper or lower row. Any order would do;
/// in this one a warp's loads from the swizzled box have no bank conflicts.
__device__ int channel_of(int lower) {
  const int warp = static_cast<int>(threadIdx.x / 32 % 4);
  const int row = static_cast<int>(threadIdx.x % 32 / 4);
  return warp / 2 * side + row / 4 * 16 + warp % 2 * 8 + lower * 4 + row % 4;
}

__device__ void load_fragment(unsigned (&to)[4], unsigned m_tile, int part) {
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int channel = channel_of(i % 2);
    const int place = i / 2 * 4 + static_cast<int>(threadIdx.x % 4);
    to[i] = load_shared(m_tile + channel / side * small_box_bytes +
                        (part * 8 + place) * line_bytes + (channel % side * 4 ^ place * 16));
  }
}

template <class Shape>
__global__ void __launch_bounds__(Shape::threads, Shape::blocks_per_sm)
    wgmma_tf32_weights(const __grid_constant__ TensorMaps maps,
                       const __grid_constant__ WgradArgs args,
                       const __grid_constant__ RingLayout layout, int steps_per_split) {
  const Tile<Shape> tile(args.geometry, steps_per_split);
  Ring<Shape> ring(maps, layout);
  if (!ring.consumes()) {
    if (elect_one()) {
      load_steps(ring, maps, args.geometry, tile);
    }
    return;
  }
  static_assert(Shape::m_tiles == 1);
  constexpr int batch = Shape::columns == 256 ? 2 : 4; // Fragments that the registers hold at once.
  float sums[Shape::columns / 2]{};
  ring.consume(tile.steps, [&](unsigned a, unsigned b) {
#pragma unroll
    for (int first = 0; first < 4; first += batch) {
      if (first > 0) {
        warpgroup_commit();
        warpgroup_wait();
      }
      unsigned fragments[batch][4];
#pragma unroll
      for (int i = 0; i < batch; ++i) {
        load_fragment(fragments[i], a, first + i);
      }
      warpgroup_arrive();
#pragma unroll
      for (int i = 0; i < batch; ++i) {
        wgmma(sums, fragments[i], smem_descriptor<false>(b, first + i));
      }
    }
  });

  const StagingTile<Shape::rows> stage(ring.memory());
  named_barrier<Shape::consumers>();
  fence_accumulators(sums);
#pragma unroll
  for (int i = 0; i < Shape::columns / 2; ++i) {
    const int filter = i / 4 * 8 + static_cast<int>(threadIdx.x % 4) * 2 + i % 2;
    *stage.at(filter, static_cast<int>(threadIdx.x / 128) * 64 + channel_of(i % 4 / 2)) = sums[i];
  }
  write_gradient<Shape::columns, Shape::consumers>(args, stage, tile.first_filter, [&](int column) {
    return tile.element(args.geometry, column);
  });
}

/// What the engine's workspace holds before the partial sums.
struct Workspace {
  explicit Workspace(const Task& task)
      : dy{task.geometry.rows, task.geometry.result_channels, BH_F32},
        scratch(aligned(cuda::padded(dy.count) * dy.channels * sizeof(float))),
        counters(scratch + aligned(cuda::Reducer{task.multiprocessors}.scratch_bytes(dy))),
        partials(counters + cuda::Reducer::counter_bytes) {}

  cuda::Rows dy; ///< Its transposed copy comes first.
  std::uint64_t scratch;
  std::uint64_t counters;
  std::uint64_t partials;
};

/// The bias's gradient takes a pass of its own, since the tiles of dy are rounded.
template <class Shape>
void run(const WeightsPlan& plan, const Stream& stream, const Operands& operands) {
  const Geometry& geometry = plan.task.geometry;
  const Workspace offsets(plan.task);
  if (operands.epilogue.dbias.data != nullptr) {
    auto* counters = static_cast<unsigned*>(offset_by(operands.workspace, offsets.counters));
    cuda::check(cudaMemsetAsync(counters, 0, cuda::Reducer::counter_bytes, stream.handle),
                "cudaMemsetAsync");
    cuda::bias_backward(
        offsets.dy, operands.first, operands.epilogue.dbias,
        {plan.task.multiprocessors, counters, offset_by(operands.workspace, offsets.scratch)},
        stream.handle);
  }
  transpose(operands.first, {geometry.rows, 1, geometry.result_channels}, operands.workspace,
            stream);
  const TensorMaps maps{
      im2col_map({operands.second, BH_F32}, geometry, side),
      tiled_map({operands.workspace, BH_F32},
                {static_cast<int>(cuda::padded(geometry.rows)), 1, geometry.result_channels},
                Shape::columns)};
  const WgradArgs args(
      plan.task,
      {nullptr, nullptr, operands.result, offset_by(operands.workspace, offsets.partials)},
      plan.tiling.splits > 1);
  launch(wgmma_tf32_weights<Shape>, grid_of<Shape>(plan), stream, maps, args, plan.ring,
         plan.tiling.steps);
  add_partials(args, plan.tiling.splits, stream);
}

template <class... Shapes> void add_engines(const Task& task, Engines& engines) {
  const Geometry& geometry = task.geometry;
  const int boxes = geometry.taps() * divide_up(geometry.source_channels, side);
  (add_wgrad_engines(task, Shapes::with_epilogue(StagingTile<Shapes::rows>::bytes(Shapes::columns)),
                     {Shapes::rows, Shapes::columns, divide_up(boxes, Shapes::rows / side),
                      divide_up(geometry.result_channels, Shapes::columns),
                      divide_up(geometry.rows, side)},
                     run<Shapes>, Workspace(task).partials, engines),
   ...);
}

} // namespace

void wgmma_tf32_wgrad_engines(const Task& task, Engines& engines) {
  add_engines<WgmmaShape<64, 64, 4>, WgmmaShape<128, 64, 2>, WgmmaShape<64, 128, 3>,
              WgmmaShape<128, 128, 1>, WgmmaShape<128, 256, 1>>(task, engines);
}

} // namespace bh::custom
