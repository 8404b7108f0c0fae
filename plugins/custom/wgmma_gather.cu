// Forward and data gradient as implicit GEMM on Hopper:
//
//     result[place][channel] = pixels[place][tap, c] * filter[tap, c][channel]
//
// TMA gathers the window's pixels and supplies its padding, so the warps do no address arithmetic.
// Bound by the tensor cores, or for narrow tiles by L2.
#include "custom/tail.cuh"
#include "custom/wgmma_pipeline.cuh"

namespace bh::custom {
namespace {

/// The data gradient reads the filter across its lines. wgmma cannot do that in tf32, which gets a
/// transposed copy instead.
template <class T, Pass P> constexpr bool filter_across = P == Pass::data && sizeof(T) == 2;
template <class T, Pass P> constexpr bool filter_copied = P == Pass::data && sizeof(T) == 4;

template <class T, class Shape, Pass P>
__device__ void load_gather(Ring<Shape>& ring, const Maps& maps, const Geometry& geometry,
                            const GatherTile& tile) {
  const Axis& h = geometry.h;
  const Axis& w = geometry.w;
  int4 at = first_pixel(geometry, tile.first_row, 0);
  for (int i = 0; i < tile.h.count; ++i) {
    for (int j = 0; j < tile.w.count; ++j) {
      const int tap = (tile.h.first + i * h.tap_step) * w.kernel + tile.w.first + j * w.tap_step;
      const int2 shift{tile.w.offset + j * w.offset_step - w.lowest,
                       tile.h.offset + i * h.offset_step - h.lowest};
      for (at.x = 0; at.x < geometry.source_channels; at.x += line_elements<T>) {
        ring.produce(Shape::stage_bytes, [&](char* a, char* b, const Barrier& barrier) {
          load_pixels(a, maps.a, at, shift, barrier);
          if constexpr (!filter_across<T, P>) {
            load_box(b, maps.b, {at.x, tap, tile.first_channel}, barrier);
          } else {
#pragma unroll
            for (int square = 0; square < Shape::columns / 64; ++square) {
              load_box(b + square * square_bytes, maps.b,
                       {tile.first_channel + square * 64, tap, at.x}, barrier);
            }
          }
        });
      }
    }
  }
}

template <class T, class Shape>
using Writer = TailWriter<T, Shape::rows, Shape::columns, Shape::consumers>;

template <class T, class Shape, Pass P>
__global__ void __launch_bounds__(Shape::threads, Shape::resident)
    wgmma_gather(const __grid_constant__ Maps maps, const __grid_constant__ Gather args,
                 int stages) {
  __shared__ typename Ring<Shape>::Barriers barriers;
  const Geometry& geometry = args.geometry;
  Ring<Shape> ring(barriers, maps, stages);
  const GatherTile tile(geometry, Shape::rows, Shape::columns);
  if (threadIdx.x >= Shape::consumers) {
    if (threadIdx.x == Shape::consumers) {
      load_gather<T, Shape, P>(ring, maps, geometry, tile);
    }
    return;
  }
  constexpr bool across = filter_across<T, P>;
  float sums[Shape::slabs][Shape::columns / 2]{};
  const int lines = (geometry.source_channels + line_elements<T> - 1) / line_elements<T>;
  ring.consume(tile.h.count * tile.w.count * lines, [&](unsigned a, unsigned b) {
    begin_multiplies();
#pragma unroll
    for (int part = 0; part < 4; ++part) {
#pragma unroll
      for (int slab = 0; slab < Shape::slabs; ++slab) {
        group_multiply<T, false, across>(sums[slab],
                                         describe_operand<false>(a + slab * square_bytes, part),
                                         describe_operand<across>(b, part));
      }
    }
  });
  ring.stage(sums);
  Writer<T, Shape>(args, ring.staged(), tile.first_channel).template write<P>([&](int row) {
    return geometry.pixel(tile.first_row + row, tile.phase_h, tile.phase_w);
  });
}

template <class T, class Shape, Pass P>
void run(const WgmmaLaunch& plan, const Lane& lane, const Operands& operands) {
  const Geometry& geometry = plan.task.geometry;
  const bh_dtype dtype = plan.task.dtype;
  const int source = geometry.source_channels;
  const int result = geometry.result_channels;
  const void* filter = operands.second;
  if constexpr (filter_copied<T, P>) {
    transpose(filter, {source, geometry.taps(), result}, operands.workspace, lane);
    filter = operands.workspace;
  }
  const Maps maps{
      pixel_map({operands.first, dtype}, geometry, Shape::rows),
      filter_across<T, P>
          ? box_map({filter, dtype}, {result, geometry.taps(), source}, 64)
          : box_map({filter, dtype}, {source, geometry.taps(), result}, Shape::columns)};
  launch(wgmma_gather<T, Shape, P>, plan.grid<Shape>(Writer<T, Shape>::shared_bytes), lane, maps,
         Gather(geometry, operands), plan.stages);
}

template <class T, Pass P, class... Shapes> void offer(const Task& task, Offers& offers) {
  const Geometry& geometry = task.geometry;
  const int steps = geometry.taps() * divide_up(geometry.source_channels, line_elements<T>);
  const std::uint64_t copy_bytes =
      filter_copied<T, P> ? task.window.filter().elements() * sizeof(T) : 0;
  (offer_wgmma<Shapes>(task,
                       {Shapes::rows, Shapes::columns, divide_up(geometry.rows, Shapes::rows),
                        divide_up(geometry.result_channels, Shapes::columns), steps},
                       run<T, Shapes, P>, copy_bytes, offers),
   ...);
}

template <class T, Pass P> void offer_all(const Task& task, Offers& offers) {
  offer<T, P, WgmmaShape<64, 64, 4>, WgmmaShape<64, 128, 3>, WgmmaShape<128, 64, 3>,
        WgmmaShape<128, 128, 2>, WgmmaShape<128, 256, 1>, WgmmaShape<256, 64, 2>,
        WgmmaShape<256, 128, 1>>(task, offers);
}

} // namespace

Offers wgmma_offers(const Task& task) {
  Offers offers;
  if ((!is_half(task.dtype) && !task.tf32) || !fits_pixel_map(task.geometry)) {
    return offers;
  }
  if (task.pass == Pass::weights) {
    return task.tf32 ? wgmma_tf32_weights_offers(task) : wgmma_weights_offers(task);
  }
  cuda::with_gpu_type(task.dtype, [&](auto zero) {
    using T = decltype(zero);
    (task.pass == Pass::forward ? offer_all<T, Pass::forward> : offer_all<T, Pass::data>)(task,
                                                                                          offers);
  });
  return offers;
}

} // namespace bh::custom
