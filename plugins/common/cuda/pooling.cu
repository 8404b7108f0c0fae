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
    const Place place(window.y, pack);
    const int height = static_cast<int>(window.kernel.h);
    const int width = static_cast<int>(window.kernel.w);
    const int top = static_cast<int>(place.y * window.stride.h - window.pad.h);
    const int left = static_cast<int>(place.x * window.stride.w - window.pad.w);
    const int bottom = min(top + height, static_cast<int>(window.x.h));
    const int right = min(left + width, static_cast<int>(window.x.w));
    const float share = 1.0F / static_cast<float>(height * width);
    Floats result{};
    Taps taps{};
    bool first = true;
    for (int y = max(top, 0); y < bottom; ++y) {
      for (int x = max(left, 0); x < right; ++x) {
        const Floats value = convert_pack<float>(load_pack<T>(from, place.in(window.x, y, x)));
#pragma unroll
        for (int i = 0; i < pack_size; ++i) {
          if (winners == nullptr) {
            result.at[i] += value.at[i] * share;
          } else if (place.column * pack_size + i < window.x.c &&
                     (first || value.at[i] > result.at[i] || isnan(value.at[i]))) {
            result.at[i] = value.at[i];
            taps.at[i] = static_cast<std::uint8_t>((y - top) * width + x - left);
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
    const Place place(window.x, pack);
    const int height = static_cast<int>(window.kernel.h);
    const int width = static_cast<int>(window.kernel.w);
    const int down = static_cast<int>(window.stride.h);
    const int across = static_cast<int>(window.stride.w);
    const int row = place.y + static_cast<int>(window.pad.h);
    const int column = place.x + static_cast<int>(window.pad.w);
    const float share = 1.0F / static_cast<float>(height * width);
    Floats result{};
    for (int y = min(row / down, static_cast<int>(window.y.h) - 1);
         y >= 0 && row - y * down < height; --y) {
      for (int x = min(column / across, static_cast<int>(window.y.w) - 1);
           x >= 0 && column - x * across < width; --x) {
        const std::int64_t source = place.in(window.y, y, x);
        const Floats dy = convert_pack<float>(load_pack<T>(from, source));
        const Taps taps = winners != nullptr ? load_pack<std::uint8_t>(winners, source) : Taps{};
        const int tap = (row - y * down) * width + column - x * across;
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
  with_gpu_type(args.dtype, [&](auto zero) {
    launch_flat(packs_of(args.window.y), stream, Pool<decltype(zero)>{args});
  });
}

void pool_backward(const Pooling& args, cudaStream_t stream) {
  with_gpu_type(args.dtype, [&](auto zero) {
    launch_flat(packs_of(args.window.x), stream, PoolBackward<decltype(zero)>{args});
  });
}

} // namespace bh::cuda
