// Implicit GEMM on Hopper. TMA gathers the window's pixels and supplies its padding, so the warps
// do no address arithmetic. One block makes one tile; the blocks that share a multiprocessor hide
// each other's starts and tails. Bound by the tensor cores, or for narrow tiles by L2.
//
//   forward, data gradient:  result[place][channel] = pixels[place][tap, c] * filter
//   weights' pass:           dfilter[filter][tap, c] = dy[place][filter] * pixels[place][tap, c]
#include "custom/gradient.cuh"
#include "custom/tail.cuh"
#include "custom/wgmma_pipeline.cuh"

namespace bh::custom {
namespace {

__device__ int4 first_pixel(const Geometry& geometry, int row, int channel) {
  const Place at = geometry.place(row);
  return {channel, at.w * geometry.w.stride + geometry.w.lowest,
          at.h * geometry.h.stride + geometry.h.lowest, at.n};
}

template <class Shape, Pass P>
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
      for (at.x = 0; at.x < geometry.source_channels; at.x += line_elements) {
        ring.produce(Shape::stage_bytes, [&](char* a, char* b, const Barrier& barrier) {
          load_pixels(a, maps.a, at, shift, barrier);
          if constexpr (P == Pass::forward) {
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
      load_gather<Shape, P>(ring, maps, geometry, tile);
    }
    return;
  }
  constexpr bool across = P == Pass::data;
  float sums[Shape::slabs][Shape::columns / 2]{};
  const int lines = (geometry.source_channels + line_elements - 1) / line_elements;
  ring.consume(tile.h.count * tile.w.count * lines, [&](unsigned a, unsigned b) {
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

/// A tile's columns come in squares, each of one tap and up to 64 channels.
template <class Shape> struct GradientTile {
  static constexpr int squares = Shape::columns / 64;

  __device__ GradientTile(const Geometry& geometry, int steps_per_split)
      : squares_per_tap((geometry.source_channels + 63) / 64) {
    const unsigned row_tiles = (geometry.result_channels + Shape::rows - 1) / Shape::rows;
    first_filter = static_cast<int>(blockIdx.x % row_tiles) * Shape::rows;
    first_square = static_cast<int>(blockIdx.x / row_tiles) * squares;
    used_squares = min(squares, geometry.taps() * squares_per_tap - first_square);
    first_step = static_cast<int>(blockIdx.y) * steps_per_split;
    steps = min(steps_per_split, (geometry.rows + 63) / 64 - first_step);
  }

  __device__ int tap(int square) const { return (first_square + square) / squares_per_tap; }
  __device__ int channel(int square) const {
    return (first_square + square) % squares_per_tap * 64;
  }

  int squares_per_tap;
  int first_filter;
  int first_square;
  int used_squares; ///< The others are not loaded, and their sums are dropped.
  int first_step;
  int steps;
};

template <class Shape>
__device__ void load_gradient(Ring<Shape>& ring, const Maps& maps, const Geometry& geometry,
                              const GradientTile<Shape>& tile) {
  constexpr int squares = GradientTile<Shape>::squares;
  int channels[squares];
  int2 shifts[squares];
#pragma unroll
  for (int i = 0; i < squares; ++i) {
    channels[i] = tile.channel(i);
    shifts[i] = {tile.tap(i) % geometry.w.kernel * geometry.w.offset_step,
                 tile.tap(i) / geometry.w.kernel * geometry.h.offset_step};
  }
  for (int step = 0; step < tile.steps; ++step) {
    const int row = (tile.first_step + step) * 64;
    const int4 at = first_pixel(geometry, row, 0);
    ring.produce((Shape::groups + tile.used_squares) * square_bytes, [&](char* a, char* b,
                                                                         const Barrier& barrier) {
#pragma unroll
      for (int i = 0; i < Shape::groups; ++i) {
        load_box(a + i * square_bytes, maps.a, {tile.first_filter + i * 64, 0, row}, barrier);
      }
#pragma unroll
      for (int i = 0; i < squares; ++i) {
        if (i < tile.used_squares) {
          load_pixels(b + i * square_bytes, maps.b, {channels[i], at.y, at.z, at.w}, shifts[i],
                      barrier);
        }
      }
    });
  }
}

/// The bias's gradient is dy times a matrix of ones.
template <class T, class Shape, bool Biased>
__device__ void multiply_gradient(Ring<Shape>& ring, const Gradient& args,
                                  const GradientTile<Shape>& tile, const T* ones) {
  constexpr std::uint64_t unswizzled = std::uint64_t{128 >> 4} << 16 | std::uint64_t{128 >> 4}
                                                                           << 32;
  float sums[1][Shape::columns / 2]{};
  float bias[4]{};
  ring.consume(tile.steps, [&](unsigned a, unsigned b) {
#pragma unroll
    for (int part = 0; part < 4; ++part) {
      group_multiply<T, true, true>(sums[0], describe_operand<true>(a, part),
                                    describe_operand<true>(b, part));
      if constexpr (Biased) {
        group_multiply<T, true, false>(bias, describe_operand<true>(a, part),
                                       unswizzled | (shared_address(ones) & 0x3FFFF) >> 4);
      }
    }
  });
  if constexpr (Biased) {
    pin(bias);
    for (int half = 0; half < 2 && threadIdx.x % 4 == 0; ++half) {
      const int filter =
          tile.first_filter + ring.first_row() + half * 8 + static_cast<int>(threadIdx.x % 32 / 4);
      if (filter < args.geometry.result_channels) {
        args.put_bias(blockIdx.y, filter, half == 0 ? bias[0] : bias[2]);
      }
    }
  }
  ring.stage(sums);
}

template <class T, class Shape>
__global__ void __launch_bounds__(Shape::threads, Shape::resident)
    wgmma_weights(const __grid_constant__ Maps maps, const __grid_constant__ Gradient args,
                  int stages, int steps_per_split) {
  __shared__ typename Ring<Shape>::Barriers barriers;
  alignas(128) __shared__ T ones[128];
  if (threadIdx.x < 128) {
    ones[threadIdx.x] = static_cast<T>(1.0F);
    publish_shared();
  }
  const Geometry& geometry = args.geometry;
  Ring<Shape> ring(barriers, maps, stages);
  const GradientTile<Shape> tile(geometry, steps_per_split);
  if (threadIdx.x >= Shape::consumers) {
    if (threadIdx.x == Shape::consumers) {
      load_gradient(ring, maps, geometry, tile);
    }
    return;
  }
  if (args.dbias.data != nullptr && tile.first_square == 0) {
    multiply_gradient<T, Shape, true>(ring, args, tile, ones);
  } else {
    multiply_gradient<T, Shape, false>(ring, args, tile, ones);
  }
  write_gradient<Shape::rows, Shape::consumers>(
      args, ring.staged(), tile.first_filter, [&](int column) {
        const int square = column / 64;
        const int channel = tile.channel(square) + column % 64;
        return square < tile.used_squares && channel < geometry.source_channels
                   ? tile.tap(square) * geometry.source_channels + channel
                   : -1;
      });
}

template <class T, class Shape, Pass P>
void run(const Task& task, const Tiling& tiling, int stages, const Lane& lane,
         const Operands& operands) {
  const Geometry& geometry = task.geometry;
  const int tail_bytes = P == Pass::weights ? Stage<Shape::columns>::bytes(Shape::rows)
                                            : Writer<T, Shape>::shared_bytes;
  const Grid grid{dim3(tiling.tiles(), tiling.splits * geometry.phases()), Shape::threads,
                  std::max(stages * Shape::stage_bytes, tail_bytes) + swizzle_bytes};
  if constexpr (P == Pass::weights) {
    const Maps maps{box_map(operands.first, {geometry.result_channels, 1, geometry.rows}, 64),
                    pixel_map(operands.second, geometry, 64)};
    const Gradient args(task, operands, tiling.splits > 1);
    launch(wgmma_weights<T, Shape>, grid, lane, maps, args, stages, tiling.steps);
    add_partials(args, tiling.splits, lane);
  } else {
    const int source = geometry.source_channels;
    const int result = geometry.result_channels;
    const Maps maps{
        pixel_map(operands.first, geometry, Shape::rows),
        P == Pass::forward
            ? box_map(operands.second, {source, geometry.taps(), result}, Shape::columns)
            : box_map(operands.second, {result, geometry.taps(), source}, 64)};
    launch(wgmma_gather<T, Shape, P>, grid, lane, maps, Gather(geometry, operands), stages);
  }
}

/// Offers as many blocks on a multiprocessor as there is work for, and one fewer with more stages.
template <class T, Pass P, class Shape> void offer(const Task& task, Offers& offers) {
  constexpr int rows = Shape::rows;
  constexpr int columns = Shape::columns;
  constexpr int bytes_per_multiprocessor = 228 << 10;
  constexpr int overhead_bytes = 3 << 10;
  const Geometry& geometry = task.geometry;
  const int lines = geometry.taps() * divide_up(geometry.source_channels, 64);
  const Tiling whole = P == Pass::weights
                           ? Tiling{rows, columns, divide_up(geometry.result_channels, rows),
                                    divide_up(lines, columns / 64), divide_up(geometry.rows, 64)}
                           : Tiling{rows, columns, divide_up(geometry.rows, rows),
                                    divide_up(geometry.result_channels, columns), lines};
  // The slower of the tensor cores and of L2's 50 bytes a clock.
  for (const Tiling& tiling :
       splittings(task, whole, std::max(rows * columns / 32.0, Shape::stage_bytes / 50.0))) {
    const int waves = divide_up(std::int64_t{tiling.tiles()} * tiling.splits * geometry.phases(),
                                task.multiprocessors);
    const int most = std::min(Shape::resident, waves);
    int last_stages = 0;
    for (int resident = most; resident >= std::max(1, P == Pass::weights ? most : most - 1);
         --resident) {
      const int stages =
          std::min({most_stages, tiling.steps,
                    (bytes_per_multiprocessor / resident - overhead_bytes) / Shape::stage_bytes});
      if (std::exchange(last_stages, stages) != stages) {
        offers.push_back({{"wgmma " + tiling.name() + ", " + std::to_string(stages) + " stages",
                           tiling.splits > 1 ? partial_bytes(task, tiling.splits) : 0, true,
                           std::bind_front(run<T, Shape, P>, task, tiling, stages)},
                          tiling.clocks * (resident == most ? 1 : 1.1)});
      }
    }
  }
}

} // namespace

Offers wgmma_offers(const Task& task) {
  Offers offers;
  if (!is_half(task.dtype) || !fits_pixel_map(task.geometry)) {
    return offers;
  }
  with_half_type(task.dtype, [&](auto zero) {
    with_pass(task.pass, [&](auto pass) {
      using T = decltype(zero);
      constexpr Pass P = decltype(pass)::value;
      offer<T, P, WgmmaShape<64, 64, 4>>(task, offers);
      offer<T, P, WgmmaShape<64, 128, 3>>(task, offers);
      offer<T, P, WgmmaShape<128, 64, 3>>(task, offers);
      offer<T, P, WgmmaShape<128, 128, 2>>(task, offers);
      offer<T, P, WgmmaShape<128, 256, 1>>(task, offers);
      if constexpr (P == Pass::weights) {
        offer<T, P, WgmmaShape<64, 192, 2>>(task, offers);
        offer<T, P, WgmmaShape<128, 192, 1>>(task, offers);
      } else {
        offer<T, P, WgmmaShape<256, 64, 2>>(task, offers);
        offer<T, P, WgmmaShape<256, 128, 1>>(task, offers);
      }
    });
  });
  return offers;
}

} // namespace bh::custom
