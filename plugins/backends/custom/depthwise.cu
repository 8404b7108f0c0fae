// Depthwise convolutions, in fp32 FMA. A thread owns two channels, and keeps all their taps, or the
// taps' gradients, in registers. It makes 4 columns of half a tile's lines at a time, and so uses
// each source pixel that it reads for several results. 3x3 is memory-bound, and 7x7 bound by FMA.
#include "backends/custom/warp_tiles.cuh"

namespace bh::custom {
namespace {

constexpr int channels = gathered_channels;
constexpr int columns = tile_columns / 2;

__device__ int own_channel() { return tile_lane() % 16 * 2; }
__device__ int own_half() { return tile_lane() / 16; }

__device__ void add_product(float2& sum, const float2& a, const float2& b) {
  sum = {fmaf(a.x, b.x, sum.x), fmaf(a.y, b.y, sum.y)};
}

template <class T> __device__ float2 own_pair(const char* pixel) {
  return cuda::widen_two<T>(reinterpret_cast<const cuda::Two<T>*>(pixel)[own_channel() / 2]);
}

/// `Stride` and `Spread` are those of a TileAxis.
template <class T, int Kernel, int Stride, int Spread> struct Slider {
  using Element = T;
  using Pixels = SharedPixels<T, channels>;
  static constexpr int taps = Kernel * Kernel;
  static constexpr int lines = tile_lines(Stride) / 2; ///< Of one thread.
  static constexpr int blocks_per_sm = Kernel == 3 ? 4 : Kernel == 5 ? 3 : 2;

  static constexpr int span(int results) {
    return ((results - 1) * Stride + Kernel - 1) / Spread + 1;
  }

  /// Lines are padded so that the halves of a warp, `apart` lines apart, read different banks.
  static constexpr Pixels pixels(int down, int across, int apart) {
    constexpr int pixel_bytes = channels * sizeof(T);
    return {down, across, pixel_bytes, across * pixel_bytes + 64 / apart};
  }
  static constexpr Pixels source() {
    return pixels(span(2 * lines), span(tile_columns), lines * Stride / Spread);
  }
  static constexpr Pixels gradient() { return pixels(2 * lines, tile_columns, lines); }

  /// Calls use(line, column, tap, source) for each product of the thread's results, in the left or
  /// the right `part` of the tile.
  template <class Use> __device__ static void slide(const char* shared, int part, Use use) {
    constexpr Pixels layout = source();
    const char* first = shared + layout.offset(own_half() * (lines * Stride / Spread),
                                               part * (columns * Stride / Spread));
#pragma unroll
    for (int y = 0; y < span(lines); ++y) {
      float2 row[span(columns)];
#pragma unroll
      for (int x = 0; x < span(columns); ++x) {
        row[x] = own_pair<T>(first + layout.offset(y, x));
      }
#pragma unroll
      for (int line = 0; line < lines; ++line) {
        const int r = y * Spread - line * Stride;
#pragma unroll
        for (int i = 0; i < Kernel * columns; ++i) {
          const int x = i % columns * Stride + i / columns;
          if (r >= 0 && r < Kernel && x % Spread == 0) {
            use(line, i % columns, r * Kernel + i / columns, row[x / Spread]);
          }
        }
      }
    }
  }
};

/// Through shared memory, since each tap lies in a pack of its own.
template <class T, Pass P, int Taps>
__device__ void load_taps(const GatherArgs& args, int first_channel, float* shared,
                          float2 (&weights)[Taps]) {
  const T* filter = static_cast<const T*>(args.filter) + first_channel * Taps * pack_size;
  const int stored = (args.geometry.result_channels - first_channel) * Taps;
#pragma unroll
  for (int first = 0; first < channels * Taps; first += tile_threads) {
    if (const int i = first + static_cast<int>(threadIdx.x); i < channels * Taps) {
      shared[i] = i < stored ? static_cast<float>(filter[i * pack_size]) : 0.0F;
    }
  }
  __syncthreads();
#pragma unroll
  for (int tap = 0; tap < Taps; ++tap) {
    const float* own = shared + own_channel() * Taps + (P == Pass::data ? Taps - 1 - tap : tap);
    weights[tap] = {own[0], own[Taps]};
  }
  __syncthreads();
}

template <class S, Pass P>
__global__ void __launch_bounds__(tile_threads, S::blocks_per_sm)
    depthwise_gather(const __grid_constant__ GatherArgs args,
                     const __grid_constant__ WarpTiles tiles) {
  using T = typename S::Element;
  using Writer = TileWriter<T, P, 2 * S::lines>;
  const Writer writer(args, tiles);
  const int first_channel = channel_set(tiles) * channels;
  char* source = dynamic_shared() + Writer::bytes + tile_warp() * S::source().bytes();
  float2 weights[S::taps];
  const auto load = [&](const Pixel& corner) {
    S::source().load_source(source, tiles, args.source, args.geometry.source_channels, corner,
                            first_channel);
  };
  const auto prepare = [&] {
    load_taps<T, P>(args, first_channel, reinterpret_cast<float*>(Writer::stages()), weights);
  };
  const auto multiply = [&](const Pixel& corner) {
    writer.prefetch(corner);
#pragma unroll 1
    for (int part = 0; part < 2; ++part) {
      float2 sums[S::lines][columns]{};
      S::slide(source, part, [&](int line, int column, int tap, const float2& value) {
        add_product(sums[line][column], weights[tap], value);
      });
      const int first_row = own_half() * S::lines * tile_columns + part * columns;
#pragma unroll
      for (int i = 0; i < S::lines * columns; ++i) {
        Writer::staged().put_two(first_row + i / columns * tile_columns + i % columns,
                                 own_channel(), sums[i / columns][i % columns]);
      }
    }
  };
  walk_tiles(tiles, load, prepare, multiply, [&](const Pixel& corner) { writer.write(corner); });
  writer.add_sums();
}

template <class S> constexpr int wgrad_warp_bytes = S::source().bytes() + S::gradient().bytes();

/// Adds up the block's sums, of which the last are the bias's, as its band's partial sums.
template <class S>
__device__ void write_partials(const WgradArgs& args, const WarpTiles& tiles,
                               const float2 (&sums)[S::taps + 1]) {
  constexpr int of_filter = channels * S::taps;
  static_assert((of_filter + channels) * sizeof(float) <= wgrad_warp_bytes<S>);
  auto* own = reinterpret_cast<float*>(dynamic_shared() + tile_warp() * wgrad_warp_bytes<S>);
  const int channel = own_channel() + own_half();
#pragma unroll
  for (int tap = 0; tap <= S::taps; ++tap) {
    const float2 sum = sums[tap];
    const float other = __shfl_xor_sync(~0U, own_half() == 0 ? sum.y : sum.x, 16);
    own[tap < S::taps ? channel * S::taps + tap : of_filter + channel] =
        (own_half() == 0 ? sum.x : sum.y) + other;
  }
  __syncthreads();
  const int first_channel = channel_set(tiles) * channels;
  const int stored = min(channels, args.geometry.result_channels - first_channel);
  float* partials = args.partials + band(tiles) * args.split_elements + first_channel * S::taps;
  const auto thread = static_cast<int>(threadIdx.x);
  for (int i = thread; i < stored * S::taps; i += tile_threads) {
    partials[i] = sum_of_warps(i, wgrad_warp_bytes<S>);
  }
  if (thread < stored) {
    args.put_bias(band(tiles), first_channel + thread,
                  sum_of_warps(of_filter + thread, wgrad_warp_bytes<S>));
  }
}

template <class S>
__global__ void __launch_bounds__(tile_threads, S::blocks_per_sm)
    depthwise_weights(const __grid_constant__ WgradArgs args,
                      const __grid_constant__ WarpTiles tiles) {
  const int first_channel = channel_set(tiles) * channels;
  const int pitch = args.geometry.result_channels;
  char* source = dynamic_shared() + tile_warp() * wgrad_warp_bytes<S>;
  char* gradient = source + S::source().bytes();
  float2 sums[S::taps + 1]{};
  const auto load = [&](const Pixel& corner) {
    S::source().load_source(source, tiles, args.x, pitch, corner, first_channel);
    S::gradient().load(gradient, {args.dy, tiles.h.result, tiles.w.result, pitch}, corner,
                       first_channel);
  };
  const auto multiply = [&](const Pixel&) {
#pragma unroll 1
    for (int part = 0; part < 2; ++part) {
      const char* first = gradient + S::gradient().offset(own_half() * S::lines, part * columns);
      float2 dy[S::lines][columns];
#pragma unroll
      for (int i = 0; i < S::lines * columns; ++i) {
        float2& own = dy[i / columns][i % columns];
        own = own_pair<typename S::Element>(first + S::gradient().offset(i / columns, i % columns));
        add_product(sums[S::taps], own, {1, 1});
      }
      S::slide(source, part, [&](int line, int column, int tap, const float2& value) {
        add_product(sums[tap], dy[line][column], value);
      });
    }
  };
  walk_tiles(tiles, load, [] {}, multiply, [](const Pixel&) {});
  write_partials<S>(args, tiles, sums);
}

template <class T, int Kernel, int Stride> void add_engines(const Task& task, Engines& engines) {
  with_pass(task.pass, [&](auto pass) {
    constexpr Pass P = decltype(pass)::value;
    using S = Slider<T, Kernel, P == Pass::data ? 1 : Stride, P == Pass::data ? Stride : 1>;
    TileKernel kernel{"depthwise", false, divide_up(task.geometry.result_channels, channels),
                      S::blocks_per_sm, tile_warps * wgrad_warp_bytes<S>};
    if constexpr (P == Pass::weights) {
      add_tile_engines(task, engines, kernel, depthwise_weights<S>);
    } else {
      kernel.shared_bytes =
          TileWriter<T, P, 2 * S::lines>::bytes + tile_warps * S::source().bytes();
      add_tile_engines(task, engines, kernel, depthwise_gather<S, P>);
    }
  });
}

} // namespace

void depthwise_engines(const Task& task, Engines& engines) {
  const Window& window = task.window;
  const std::int64_t kernel = window.kernel.h;
  const bool strided = window.stride.h == 2;
  if (window.groups != window.x.c || window.groups != window.y.c || !WarpTiles::suit(task) ||
      window.kernel.w != kernel || window.stride.w != window.stride.h ||
      window.dilation.h * window.dilation.w != 1) {
    return;
  }
  cuda::with_gpu_type(task.dtype, [&](auto zero) {
    using T = decltype(zero);
    if (kernel == 3) {
      (strided ? add_engines<T, 3, 2> : add_engines<T, 3, 1>)(task, engines);
    } else if (kernel == 5) {
      (strided ? add_engines<T, 5, 2> : add_engines<T, 5, 1>)(task, engines);
    } else if (kernel == 7 && !strided) {
      add_engines<T, 7, 1>(task, engines);
    }
  });
}

} // namespace bh::custom
