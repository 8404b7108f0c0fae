// Max and average pooling. One thread owns 8 channels of one pixel of the result and gathers what
// it needs, so backward needs no atomics. Memory-bound.
#include "common/cuda/elements.cuh"
#include "common/cuda/kernels.hpp"

namespace bh::cuda {
namespace {

using Taps = Pack<std::uint8_t>;

struct Place {
  std::int64_t image;
  int y;
  int x;
  int column;
  int packs_per_row;

  __device__ Place(const Shape& shape, std::int64_t pack)
      : packs_per_row(static_cast<int>(padded(shape.c) / pack_size)) {
    const std::int64_t pixel = pack / packs_per_row;
    const std::int64_t row = pixel / shape.w;
    column = static_cast<int>(pack - pixel * packs_per_row);
    x = static_cast<int>(pixel - row * shape.w);
    image = row / shape.h;
    y = static_cast<int>(row - image * shape.h);
  }

  /// The same image and channels, at another pixel of another tensor.
  __device__ std::int64_t in(const Shape& shape, int other_y, int other_x) const {
    return ((image * shape.h + other_y) * shape.w + other_x) * packs_per_row + column;
  }
};

template <class T> struct Pool : Pooling {
  __device__ void operator()(std::int64_t pack) const {
    const Place place(geometry.y, pack);
    const Range rows = geometry.down.window(place.y);
    const Range columns = geometry.across.window(place.x);
    const Range real_rows = rows.within(geometry.down.in);
    const Range real_columns = columns.within(geometry.across.in);
    const float share = 1.0F / static_cast<float>(rows.size() * columns.size());
    Floats result{};
    Taps taps{};
    bool first = true;
    for (int y = real_rows.begin; y < real_rows.end; ++y) {
      for (int x = real_columns.begin; x < real_columns.end; ++x) {
        const Floats value = convert_pack<float>(load_pack<T>(from, place.in(geometry.x, y, x)));
#pragma unroll
        for (int i = 0; i < pack_size; ++i) {
          if (winners == nullptr) {
            result.at[i] += value.at[i] * share;
          } else if (place.column * pack_size + i < geometry.x.c &&
                     (first || value.at[i] > result.at[i] || isnan(value.at[i]))) {
            result.at[i] = value.at[i];
            taps.at[i] =
                static_cast<std::uint8_t>((y - rows.begin) * columns.size() + x - columns.begin);
          }
        }
        first = false;
      }
    }
    store_pack(to, pack, convert_pack<T>(result));
    if (winners != nullptr) {
      store_pack(winners, pack, taps);
    }
  }
};

template <class T> struct PoolBackward : Pooling {
  __device__ void operator()(std::int64_t pack) const {
    const Place place(geometry.x, pack);
    const Range down = geometry.down.holders(place.y);
    const Range across = geometry.across.holders(place.x);
    Floats result{};
    for (int y = down.begin; y < down.end; ++y) {
      const Range rows = geometry.down.window(y);
      for (int x = across.begin; x < across.end; ++x) {
        const Range columns = geometry.across.window(x);
        const std::int64_t source = place.in(geometry.y, y, x);
        const Floats dy = convert_pack<float>(load_pack<T>(from, source));
        const Taps taps = winners != nullptr ? load_pack<std::uint8_t>(winners, source) : Taps{};
        const int tap = (place.y - rows.begin) * columns.size() + place.x - columns.begin;
        const float share =
            winners != nullptr ? 0.0F : 1.0F / static_cast<float>(rows.size() * columns.size());
#pragma unroll
        for (int i = 0; i < pack_size; ++i) {
          result.at[i] += winners == nullptr  ? dy.at[i] * share
                          : taps.at[i] == tap ? dy.at[i]
                                              : 0.0F;
        }
      }
    }
    store_pack(to, pack, convert_pack<T>(result));
  }
};

std::int64_t packs_of(const Shape& shape) { return Rows{shape.pixels(), shape.c}.packs(); }

} // namespace

void pool(const Pooling& args, cudaStream_t stream) {
  // One thread for a whole large image would leave the GPU idle.
  constexpr std::int64_t least_area = 100;
  const auto covers = [](const auto& axis) {
    return axis.window(0).begin == 0 && axis.window(0).end == axis.in;
  };
  const PoolGeometry& geometry = args.geometry;
  if (const std::int64_t area = geometry.x.h * geometry.x.w;
      args.winners == nullptr && area >= least_area && geometry.y.h * geometry.y.w == 1 &&
      covers(geometry.down) && covers(geometry.across)) {
    sum_pixels(geometry.x, args.dtype, args.from, nullptr, 1 / static_cast<float>(area), args.to,
               stream);
    return;
  }
  with_gpu_type(args.dtype, [&](auto zero) {
    launch_flat(packs_of(args.geometry.y), stream, Pool<decltype(zero)>{args});
  });
}

void pool_backward(const Pooling& args, cudaStream_t stream) {
  with_gpu_type(args.dtype, [&](auto zero) {
    launch_flat(packs_of(args.geometry.x), stream, PoolBackward<decltype(zero)>{args});
  });
}

} // namespace bh::cuda
