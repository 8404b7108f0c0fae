// Forward and data gradient as implicit GEMM on Hopper:
//
//     result[place][channel] = pixels[place][tap, c] * filter[tap, c][channel]
//
// TMA gathers the window's pixels and supplies its padding, so the warps do no address arithmetic.
// Bound by the tensor cores, for narrow tiles by L2, and for short sums by device memory. A block
// that makes several tiles loads the next while it writes the last.
#include "backends/custom/tail.cuh"
#include "backends/custom/warp_stage.cuh"
#include "backends/custom/wgmma_pipeline.cuh"

namespace bh::custom {
namespace {

/// The data gradient reads the filter across its lines. wgmma cannot do that in tf32, which gets a
/// transposed copy instead.
template <class T, Pass P> constexpr bool filter_across = P == Pass::data && sizeof(T) == 2;
template <class T, Pass P> constexpr bool filter_copied = P == Pass::data && sizeof(T) == 4;

/// The tiles of this block, by their index down the column.
template <class Shape> struct Column {
  const Geometry& geometry;
  const GatherWork& work;

  __device__ int first() const {
    return work.column_tiles.divide(static_cast<int>(blockIdx.x)).quotient;
  }
  __device__ bool holds(int index) const {
    return index < work.row_tiles.value() * geometry.phases();
  }
  __device__ int first_channel() const {
    return work.column_tiles.divide(static_cast<int>(blockIdx.x)).rest * Shape::columns;
  }

  __device__ GatherTile tile(int index) const {
    const auto [phase, row_tile] = work.row_tiles.divide(index);
    const auto [down, across] = work.phases_across.divide(phase);
    return {row_tile * Shape::rows, first_channel(), down, across, work.h[down], work.w[across]};
  }
};

template <class T, class Shape, Pass P>
__device__ void load_filter(unsigned to, const CUtensorMap& map, int term, int tap,
                            int first_channel, const Barrier& barrier) {
  if constexpr (!filter_across<T, P>) {
    load_box(to, map, {term, tap, first_channel}, barrier);
  } else {
#pragma unroll
    for (int square = 0; square < Shape::columns / 64; ++square) {
      load_box(to + square * square_bytes, map, {first_channel + square * 64, tap, term}, barrier);
    }
  }
}

template <class T, class Shape, Pass P>
__device__ void load_tile(Ring<Shape>& ring, const RingLayout& layout, const Maps& maps,
                          const Geometry& geometry, const GatherTile& tile) {
  const Axis& h = geometry.h;
  const Axis& w = geometry.w;
  int4 at = first_pixel(geometry, tile.first_row, 0);
  const int first_shift = layout.span > 1 ? 0 : tile.w.offset - w.lowest;
#pragma unroll 1
  for (int i = 0; i < tile.h.count; ++i) {
    const int first_tap = (tile.h.first + i * h.tap_step) * w.kernel + tile.w.first;
#pragma unroll 1
    for (at.x = 0; at.x < geometry.source_channels; at.x += line_elements<T>) {
      int2 shift{first_shift, tile.h.offset + i * h.offset_step - h.lowest};
#pragma unroll 1
      for (int j = 0, tap = first_tap; j < tile.w.count;
           ++j, tap += w.tap_step, shift.x += w.offset_step) {
        const int a_lines = ring.starts_span() ? layout.a_lines : 0;
        ring.produce((a_lines + Shape::columns) * line_bytes,
                     [&](unsigned a, unsigned b, const Barrier& barrier) {
                       if (a_lines > 0) {
                         load_pixels(a, maps.a, at, shift, barrier);
                       }
                       load_filter<T, Shape, P>(b, maps.b, at.x, tap, tile.first_channel, barrier);
                     });
      }
    }
  }
}

/// A warp that multiplies. It has 16 rows of each of its slabs.
template <class T, class Shape, Pass P> class Consumer {
  using Writer = TailWriter<T, Shape::columns>;
  using Staged = WarpStage<T, Shape::columns>;
  static constexpr int warps = Shape::consumers / 32;
  static constexpr int rows_at_once = 32 / Writer::lanes;
  static constexpr int rows_per_thread = 16 * Shape::slabs / rows_at_once;
  static constexpr int stage_bytes = Staged::bytes(16 * Shape::slabs);

public:
  static constexpr int tail_bytes =
      warps * (stage_bytes + Writer::warp_sums * static_cast<int>(sizeof(float)));

  __device__ Consumer(Ring<Shape>& ring, const Gather& args, const Column<Shape>& column)
      : ring_(ring), column_(column), writer_(args, column.first_channel()) {}

  __device__ void run() {
    const int bands = column_.work.bands;
    prefetch(column_.first());
#pragma unroll 1
    for (int index = column_.first(); column_.holds(index); index += bands) {
      multiply(column_.tile(index));
      if (column_.holds(index + bands)) {
        prefetch(index + bands);
      } else {
        cuda::admit_next_kernel();
      }
      writer_.template write<P, rows_per_thread>(
          [&](int i) { return staged().pack(own_row(i), Writer::own_column()); },
          pixels_of(column_.tile(index)), kept_sums() + warp() * Writer::warp_sums, index < bands);
      __syncwarp();
    }
    writer_.template add_sums<Shape::consumers>(kept_sums());
  }

private:
  __device__ static int warp() { return static_cast<int>(threadIdx.x / 32); }
  __device__ static int own_row(int i) {
    return i * rows_at_once + static_cast<int>(threadIdx.x % 32) / Writer::lanes;
  }
  __device__ char* tail() const { return ring_.memory() + column_.work.tail_offset; }
  __device__ Staged staged() const { return Staged(tail() + warp() * stage_bytes); }
  __device__ float* kept_sums() const {
    return reinterpret_cast<float*>(tail() + warps * stage_bytes);
  }

  __device__ auto pixels_of(const GatherTile& tile) const {
    return [this, tile](int i) {
      const int row = ring_.first_row() + own_row(i) / 16 * 64 + own_row(i) % 16;
      return column_.geometry.pixel(tile.first_row + row, tile.phase_h, tile.phase_w);
    };
  }

  __device__ void prefetch(int index) const {
    if constexpr (P == Pass::data) {
      writer_.template prefetch<rows_per_thread>(pixels_of(column_.tile(index)));
    }
  }

  /// Leaves the products in the warp's stage.
  __device__ void multiply(const GatherTile& tile) {
    constexpr bool across = filter_across<T, P>;
    float sums[Shape::slabs][Shape::columns / 2]{};
    const int lines = (column_.geometry.source_channels + line_elements<T> - 1) / line_elements<T>;
    ring_.consume(tile.h.count * tile.w.count * lines, [&](unsigned a, unsigned b) {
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
    if (column_.work.tail_offset == 0) {
      meet<Shape::consumers>();
    }
#pragma unroll
    for (int slab = 0; slab < Shape::slabs; ++slab) {
      pin(sums[slab]);
#pragma unroll
      for (int i = 0; i < Shape::columns / 16; ++i) {
        staged().put_square(slab * 16, i * 16, &sums[slab][i * 8]);
      }
    }
    __syncwarp();
  }

  Ring<Shape>& ring_;
  Column<Shape> column_;
  Writer writer_;
};

template <class T, class Shape, Pass P>
__global__ void __launch_bounds__(Shape::threads, Shape::resident)
    wgmma_gather(const __grid_constant__ Maps maps, const __grid_constant__ Gather args,
                 const __grid_constant__ GatherWork work) {
  Ring<Shape> ring(maps, work.ring);
  const Column<Shape> column{args.geometry, work};
  if (ring.consumes()) {
    Consumer<T, Shape, P>(ring, args, column).run();
  } else if (elect_one()) {
    for (int index = column.first(); column.holds(index); index += work.bands) {
      load_tile<T, Shape, P>(ring, work.ring, maps, args.geometry, column.tile(index));
    }
  }
}

template <class T, class Shape, Pass P>
void run(const GatherPlan& plan, const Lane& lane, const Operands& operands) {
  const Geometry& geometry = plan.geometry;
  const bh_dtype dtype = plan.dtype;
  const int source = geometry.source_channels;
  const int result = geometry.result_channels;
  const void* filter = operands.second;
  if constexpr (filter_copied<T, P>) {
    transpose(filter, {source, geometry.taps(), result}, operands.workspace, lane);
    filter = operands.workspace;
  }
  const Maps maps{
      pixel_map({operands.first, dtype}, geometry, plan.work.ring.a_lines),
      filter_across<T, P>
          ? box_map({filter, dtype}, {result, geometry.taps(), source}, 64)
          : box_map({filter, dtype}, {source, geometry.taps(), result}, Shape::columns)};
  const auto blocks = static_cast<unsigned>(plan.work.bands * plan.work.column_tiles.value());
  launch(wgmma_gather<T, Shape, P>, {blocks, Shape::threads, plan.shared_bytes}, lane, maps,
         Gather(geometry, operands), plan.work);
}

template <class T, Pass P, class Shape> void offer_shape(const Task& task, Offers& offers) {
  const std::uint64_t copy_bytes =
      filter_copied<T, P> ? task.window.filter().elements() * sizeof(T) : 0;
  for (const GatherPlan& plan :
       gather_plans(task, Shape::with_tail(Consumer<T, Shape, P>::tail_bytes))) {
    offers.push_back(
        {{plan.name, copy_bytes, true, std::bind_front(run<T, Shape, P>, plan)}, plan.clocks});
  }
}

template <class T, Pass P, class... Shapes> void offer(const Task& task, Offers& offers) {
  (offer_shape<T, P, Shapes>(task, offers), ...);
}

template <class T, Pass P> void offer_all(const Task& task, Offers& offers) {
  offer<T, P, WgmmaShape<64, 64, 4>, WgmmaShape<64, 128, 3>, WgmmaShape<128, 64, 3>,
        WgmmaShape<128, 128, 2>, WgmmaShape<128, 256, 1>, WgmmaShape<256, 64, 2>,
        WgmmaShape<256, 128, 1>>(task, offers);
}

} // namespace

void wgmma_offers(const Task& task, Offers& offers) {
  if ((!is_half(task.dtype) && !task.tf32) || !fits_pixel_map(task.geometry)) {
    return;
  }
  if (task.pass == Pass::weights) {
    (task.tf32 ? wgmma_tf32_weights_offers : wgmma_weights_offers)(task, offers);
    return;
  }
  cuda::with_gpu_type(task.dtype, [&](auto zero) {
    using T = decltype(zero);
    (task.pass == Pass::forward ? offer_all<T, Pass::forward> : offer_all<T, Pass::data>)(task,
                                                                                          offers);
  });
}

} // namespace bh::custom
