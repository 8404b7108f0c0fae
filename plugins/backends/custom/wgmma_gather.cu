// Forward and data gradient as implicit GEMM on Hopper:
//
//     result[position][channel] = pixels[position][tap, c] * filter[tap, c][channel]
//
// TMA gathers the window's pixels and supplies its padding, so the warps do no address arithmetic.
// Bound by the tensor cores, for narrow tiles by L2, and for short sums by device memory. A
// persistent block loads its next tile while it writes the last. With writers, it also multiplies.
#include "backends/custom/wgmma_gather.cuh"

namespace bh::custom {
namespace {

template <class T, class Shape, Pass P>
__global__ void __launch_bounds__(Shape::threads, Shape::blocks_per_sm)
    wgmma_gather(const __grid_constant__ TensorMaps maps, const __grid_constant__ GatherArgs args,
                 const __grid_constant__ GatherWork work) {
  if (threadIdx.x == 0) {
    prefetch_filter(args.filter, work.prefetched_bytes);
  }
  if constexpr (Shape::has_writers) {
    Consumer<T, Shape, P>::init_barriers(work);
    ClusterSums<Shape>::init(work);
  }
  Ring<Shape> ring(maps, work.ring);
  const TileScheduler<Shape> scheduler{args.geometry, work};
  run_tiles<T, Shape, P>(
      ring, args, scheduler,
      [&](const GatherTile& tile) {
        load_tile<T, Shape, P>(ring, work.ring, maps, args.geometry, tile, scheduler.terms());
      },
      [&](const GatherTile& tile, TileSums<Shape>& sums) {
        accumulate<T, Shape, P>(ring, tile, scheduler.terms(), sums);
      });
}

template <class T, class Shape, Pass P>
void run(const GatherPlan& plan, const Stream& stream, const Operands& operands) {
  const Geometry& geometry = plan.geometry;
  const void* filter = operands.second;
  if constexpr (filter_copied<T, P>) {
    transpose(filter, {geometry.source_channels, geometry.taps(), geometry.result_channels},
              operands.workspace, stream);
    filter = operands.workspace;
  }
  const TensorMaps maps = gather_maps<T, Shape, P>(plan, geometry, operands.first, filter);
  GatherArgs args(geometry, operands);
  args.gelu = plan.gelu;
  launch(wgmma_gather<T, Shape, P>, grid_of<Shape>(plan), stream, maps, args,
         plan.work_for(operands));
}

template <class T, Pass P, class... Shapes> void add_engines(const Task& task, Engines& engines) {
  (add_gather_engines<T, Shapes, P>(task, run<T, Shapes, P>, engines), ...);
}

template <class T, Pass P> void add_all_shapes(const Task& task, Engines& engines) {
  add_engines<T, P, WgmmaShape<64, 64, 4>, WgmmaShape<64, 128, 3>, WgmmaShape<128, 64, 3>,
              WgmmaShape<128, 128, 2>, WgmmaShape<128, 256, 1>, WgmmaShape<256, 64, 2>,
              WgmmaShape<256, 128, 1>>(task, engines);
  if constexpr (sizeof(T) == 2) {
    add_engines<T, P, WgmmaShape<64, 64, 2, true>, WgmmaShape<64, 128, 2, true>,
                WgmmaShape<128, 128, 1, true>, WgmmaShape<256, 64, 1, true>>(task, engines);
  }
}

} // namespace

void wgmma_engines(const Task& task, Engines& engines) {
  if ((!is_half(task.dtype) && !task.tf32) || !fits_im2col_map(task.geometry)) {
    return;
  }
  if (task.pass == Pass::weights) {
    (task.tf32 ? wgmma_tf32_wgrad_engines : wgmma_wgrad_engines)(task, engines);
    return;
  }
  cuda::with_gpu_type(task.dtype, [&](auto zero) {
    using T = decltype(zero);
    (task.pass == Pass::forward ? add_all_shapes<T, Pass::forward>
                                : add_all_shapes<T, Pass::data>)(task, engines);
  });
}

} // namespace bh::custom
