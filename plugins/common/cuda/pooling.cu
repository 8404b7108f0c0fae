// Max and average pooling. One thread owns 8 channels of one pixel of the result and gathers what
// it needs, so backward needs no atomics. Memory-bound where its loops have a fixed length.
#include "common/cuda/extents.cuh"

namespace bh::cuda {
namespace {

using Taps = Pack<std::uint8_t>;

/// Calls use(load(y, x), y, x, true) in order. With a `Side`, no range is longer than that, and all
/// loads are issued first. A branch would keep them apart, so the last pixel stands in for those
/// that a shorter range lacks, with false.
template <int Side, class Load, class Use>
__device__ void visit_pixels(const Range& rows, const Range& columns, Load load, Use use) {
  if constexpr (Side == 0) {
    for (int y = rows.begin; y < rows.end; ++y) {
      for (int x = columns.begin; x < columns.end; ++x) {
        use(load(y, x), y, x, true);
      }
    }
  } else {
    decltype(load(0, 0)) loaded[Side * Side];
    const auto at = [](const Range& range, int i) {
      return max(min(range.begin + i, range.end - 1), 0);
    };
#pragma unroll
    for (int i = 0; i < Side * Side; ++i) {
      loaded[i] = load(at(rows, i / Side), at(columns, i % Side));
    }
#pragma unroll
    for (int i = 0; i < Side * Side; ++i) {
      use(loaded[i], at(rows, i / Side), at(columns, i % Side),
          i / Side < rows.size() && i % Side < columns.size());
    }
  }
}

struct PoolArguments : Pooling {
  Extents x{geometry.x};
  Extents y{geometry.y};
  Divisor stride_down{geometry.down.stride};
  Divisor stride_across{geometry.across.stride};
};

/// With a fixed side the pool is not adaptive, and assuming so removes that code.
template <int Side> __device__ PoolAxis known(PoolAxis axis) {
  if constexpr (Side > 0) {
    __builtin_assume(axis.kernel > 0);
  }
  return axis;
}

/// PoolAxis::windows_over without its divisions, which would keep a kernel from memory speed.
template <int Side>
__device__ Range windows_over(const PoolAxis& axis, const Divisor& stride, int i) {
  if constexpr (Side == 0) {
    return axis.windows_over(i);
  } else {
    return Range{stride.divide(max(i + axis.pad - axis.kernel + axis.stride, 0)).quotient,
                 stride.divide(i + axis.pad).quotient + 1}
        .within(axis.out);
  }
}

/// What an average multiplies the window of an output pixel by.
template <int Side> __device__ float share_of(const PoolGeometry& geometry, int y, int x) {
  return 1.0F / static_cast<float>(known<Side>(geometry.down).divisor(y) *
                                   known<Side>(geometry.across).divisor(x));
}

template <class T, int Side, bool Max> struct Pool : PoolArguments {
  __device__ void operator()(std::int64_t pack) const {
    const Pixel place = y.place(static_cast<int>(pack));
    const Range rows = known<Side>(geometry.down).window(place.y);
    const Range columns = known<Side>(geometry.across).window(place.x);
    const Range real_rows = rows.within(geometry.down.in);
    const Range real_columns = columns.within(geometry.across.in);
    const auto tap_of = [&](int row, int column) {
      return (row - rows.begin) * columns.size() + column - columns.begin;
    };
    const float share = share_of<Side>(geometry, place.y, place.x);
    Floats result;
    Pack<int> taps;
#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      result.at[i] = Max ? -INFINITY : 0;
      taps.at[i] = tap_of(real_rows.begin, real_columns.begin);
    }
    visit_pixels<Side>(
        real_rows, real_columns,
        [&](int row, int column) { return load_pack<T>(from, x.pack(place, row, column)); },
        [&](const Pack<T>& loaded, int row, int column, bool exists) {
          const Floats values = convert_pack<float>(loaded);
#pragma unroll
          for (int i = 0; i < pack_size; ++i) {
            const float value = values.at[i];
            if constexpr (Max) { // A pixel that comes again changes nothing.
              const bool wins = value > result.at[i] || isnan(value);
              taps.at[i] = wins ? tap_of(row, column) : taps.at[i];
              result.at[i] = wins ? value : result.at[i];
            } else {
              result.at[i] += (exists ? value : 0.0F) * share;
            }
          }
        });
    store_pack(to, pack, convert_pack<T>(result));
    if constexpr (Max) {
      const int real = static_cast<int>(geometry.x.c) - place.column * pack_size;
      Taps bytes;
#pragma unroll
      for (int i = 0; i < pack_size; ++i) {
        bytes.at[i] = static_cast<std::uint8_t>(i < real ? taps.at[i] : 0);
      }
      store_pack(argmax, pack, bytes);
    }
  }
};

template <class T, int Side, bool Max> struct PoolBackward : PoolArguments {
  struct Loaded {
    Pack<T> dy;
    uint2 taps; ///< As bytes, each would take a register.
  };

  __device__ void operator()(std::int64_t pack) const {
    const Pixel place = x.place(static_cast<int>(pack));
    const PoolAxis down = known<Side>(geometry.down);
    const PoolAxis across = known<Side>(geometry.across);
    const unsigned bits = mask != nullptr ? mask[pack] : 0xFFU;
    Floats result{};
    visit_pixels<Side>(
        windows_over<Side>(down, stride_down, place.y),
        windows_over<Side>(across, stride_across, place.x),
        [&](int row, int column) {
          const int source = y.pack(place, row, column);
          return Loaded{load_pack<T>(from, source),
                        Max ? static_cast<const uint2*>(argmax)[source] : uint2{}};
        },
        [&](const Loaded& in, int row, int column, bool exists) {
          const Floats dy = convert_pack<float>(in.dy);
          const Range rows = down.window(row);
          const Range columns = across.window(column);
          const unsigned tap = (place.y - rows.begin) * columns.size() + place.x - columns.begin;
          const float share = Max ? 1 : share_of<Side>(geometry, row, column);
#pragma unroll
          for (int i = 0; i < pack_size; ++i) {
            const unsigned differences = (i < 4 ? in.taps.x : in.taps.y) ^ tap * 0x01010101U;
            const bool counts = exists && (!Max || (differences & 0xFFU << i % 4 * 8) == 0);
            result.at[i] += counts ? dy.at[i] * share : 0.0F;
          }
        });
#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      result.at[i] = masked(result.at[i], bits, i);
    }
    store_pack(to, pack, convert_pack<T>(result));
  }
};

/// `side` bounds the loops, or is 0. The kernels take it if it is `Least` or one more.
template <template <class, int, bool> class Kernel, int Least>
void launch_pool(const Pooling& args, int side, const Shape& result, cudaStream_t stream) {
  with_gpu_type(args.dtype, [&](auto zero) {
    const auto with_side = [&]<int Side>(std::integral_constant<int, Side>) {
      if (args.argmax != nullptr) {
        launch_flat(packs_of(result), stream, Kernel<decltype(zero), Side, true>{{args}});
      } else {
        launch_flat(packs_of(result), stream, Kernel<decltype(zero), Side, false>{{args}});
      }
    };
    if (side == 0 || side > Least + 1) {
      with_side(std::integral_constant<int, 0>());
    } else if (side > Least) {
      with_side(std::integral_constant<int, Least + 1>());
    } else {
      with_side(std::integral_constant<int, Least>());
    }
  });
}

} // namespace

void pool(const Pooling& args, cudaStream_t stream) {
  const PoolGeometry& geometry = args.geometry;
  launch_pool<Pool, 2>(args, std::max(geometry.down.kernel, geometry.across.kernel), geometry.y,
                       stream);
}

void pool_backward(const Pooling& args, cudaStream_t stream) {
  const auto windows_over = [](const PoolAxis& axis) {
    return divide_up(axis.kernel, axis.stride);
  };
  const PoolGeometry& geometry = args.geometry;
  launch_pool<PoolBackward, 1>(args,
                               std::max(windows_over(geometry.down), windows_over(geometry.across)),
                               geometry.x, stream);
}

} // namespace bh::cuda
