// Batch norm and ReLU keep the order of a channel's values, or reverse it where gamma is negative.
// So the forward pass pools x itself, and normalises only what it selects. No other x gets a
// gradient from the pool, so the backward sums read only those too.
// Per element of x: one read forward, and one read and one write backward. Memory-bound.
#include "common/cuda/batch_norm_pool.hpp"

#include "common/cuda/batch_norm_passes.cuh"
#include "common/cuda/extents.cuh"
#include "common/cuda/packs.cuh"

namespace bh::cuda {
namespace {

using namespace batch_norm_passes;

constexpr int pool_stride = 2;
constexpr int pack_words = pack_size / 2;

__device__ unsigned select_bits(unsigned mask, unsigned set, unsigned clear) {
  return (set & mask) | (clear & ~mask);
}

/// All ones in each half where a is greater. Read as fp16, bf16 values keep their order up to
/// 2^121, whose square would have made the variance overflow.
__device__ unsigned greater_mask(unsigned a, unsigned b) {
  __half2 both[2];
  const unsigned words[]{a, b};
  memcpy(static_cast<void*>(both), words, sizeof words);
  return __hgt2_mask(both[0], both[1]);
}

/// Its rows are the pooled pixels. A NaN in x needs no care, since it is in the statistics too.
template <class T, int Side> struct NormaliseAndPool : Forward {
  static constexpr int blocks_per_sm = 2;
  static constexpr int unroll = Side == 2 ? 2 : 1;

  struct Constants {
    Floats centre;
    Floats scale;
    Floats shift;
    unsigned signs[pack_words];   ///< The scales'.
    unsigned nonzero[pack_words]; ///< Where a scale is 0, all values tie.
  };

  struct Loaded {
    Pack<T> x[Side * Side];
    int top;
    int left;
  };

  NormPool pool;
  Extents x{pool.geometry.x};
  Extents pooled{pool.geometry.y};

  __device__ int locate(int column) const { return column; }
  __device__ Constants constants(int column) const {
    Constants k{coefficients.pack(0, column), coefficients.pack(1, column),
                coefficients.pack(2, column)};
#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      k.signs[i / 2] |= k.scale.at[i] < 0 ? 0x8000U << i % 2 * 16 : 0;
      k.nonzero[i / 2] |= k.scale.at[i] != 0 ? 0xFFFFU << i % 2 * 16 : 0;
    }
    return k;
  }

  /// The nearest pixel stands in for padding, and changes nothing by coming twice.
  __device__ int row_of(const Loaded& in, int tap) const {
    return min(max(in.top + tap / Side, 0), x.height.value() - 1);
  }
  __device__ int column_of(const Loaded& in, int tap) const {
    return min(max(in.left + tap % Side, 0), x.width.value() - 1);
  }
  __device__ unsigned real_tap(const Loaded& in, int tap) const {
    return (row_of(in, tap) - in.top) * Side + column_of(in, tap) - in.left;
  }

  __device__ Loaded load(int /*column*/, const Coord& coord) const {
    const Pixel place = pooled.place(static_cast<int>(coord.pack));
    Loaded in;
    in.top = place.y * pool_stride - pool.geometry.down.pad;
    in.left = place.x * pool_stride - pool.geometry.across.pad;
#pragma unroll
    for (int tap = 0; tap < Side * Side; ++tap) {
      in.x[tap] = load_pack<T>(pool.x, x.pack(place, row_of(in, tap), column_of(in, tap)));
    }
    return in;
  }

  __device__ void store(int column, const Constants& k, const Loaded& in,
                        const Coord& coord) const {
    Pack<T> selected;
    unsigned taps[pack_words];
#pragma unroll
    for (int i = 0; i < pack_words; ++i) {
      const auto key = [&](int tap) { return (in.x[tap].words[i] ^ k.signs[i]) & k.nonzero[i]; };
      unsigned best = key(0);
      taps[i] = real_tap(in, 0) * 0x10001U;
#pragma unroll
      for (int tap = 1; tap < Side * Side; ++tap) {
        const unsigned wins = greater_mask(key(tap), best);
        best = select_bits(wins, key(tap), best);
        taps[i] = select_bits(wins, real_tap(in, tap) * 0x10001U, taps[i]);
      }
      selected.words[i] = select_bits(k.nonzero[i], best ^ k.signs[i], in.x[0].words[i]);
    }
    const Pack<T> result = normalise<T>(selected, k.centre, k.scale, k.shift, {}, true);
    const std::uint8_t passed = relu_mask(result);
    const int real = static_cast<int>(rows.channels) - column * pack_size;
    Pack<std::uint8_t> argmax;
#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      // Where the ReLU passes nothing, all values tie at 0.
      const unsigned tap = (passed >> i & 1) != 0 ? taps[i / 2] >> i % 2 * 16 : real_tap(in, 0);
      argmax.at[i] = static_cast<std::uint8_t>(i < real ? tap : 0);
    }
    store_pack(y, coord.pack, result);
    store_pack(pool.argmax, coord.pack, argmax);
    if (pool.selected != nullptr) {
      store_pack(pool.selected, coord.pack, selected);
      mask[coord.pack] = passed;
    }
  }
};

/// The padded input in cells of 2x2 pixels. Window i starts at cell i.
Shape cells_of(const PoolGeometry& geometry) {
  return {geometry.x.n, geometry.x.c, divide_up(geometry.x.h + geometry.down.pad, pool_stride),
          divide_up(geometry.x.w + geometry.across.pad, pool_stride)};
}

/// Its rows are the cells, whose pixels share their windows. dx = a * g + b * x + c: half inputs
/// have too few bits to need their means taken off first.
template <class T, int Side> struct PooledInputGradient : Backward {
  static constexpr bool launches_dependents = false;
  static constexpr int unroll = 1;
  static constexpr int reach = Side - 1; ///< The windows over a cell, along one axis.

  struct Constants {
    Floats a;
    Floats b;
    Floats c;
  };

  struct Window {
    Pack<T> dy;
    uint2 taps; ///< As bytes, each would take a register.
  };

  struct Loaded {
    Window windows[reach * reach]; ///< The cell's own, then those to its left and above.
    Pack<T> x[4];
    int packs[4]; ///< -1 for padding.
  };

  NormPool pool;
  void* dx;
  Extents x{pool.geometry.x};
  Extents pooled{pool.geometry.y};
  Extents cells{cells_of(pool.geometry)};

  __device__ int locate(int column) const { return column; }
  __device__ Constants constants(int column) const {
    const Floats b = coefficients.pack(1, column);
    return {coefficients.pack(0, column), b,
            coefficients.pack(2, column) - b * load_pack<float>(mean, column)};
  }

  __device__ static int pack_within(const Extents& tensor, const Pixel& cell, int row, int column) {
    const bool inside =
        row >= 0 && row < tensor.height.value() && column >= 0 && column < tensor.width.value();
    return inside ? tensor.pack(cell, row, column) : -1;
  }

  __device__ Loaded load(int /*column*/, const Coord& coord) const {
    const Pixel cell = cells.place(static_cast<int>(coord.pack));
    Loaded in{};
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      in.packs[i] = pack_within(x, cell, cell.y * pool_stride + i / 2 - pool.geometry.down.pad,
                                cell.x * pool_stride + i % 2 - pool.geometry.across.pad);
      if (in.packs[i] >= 0) {
        in.x[i] = load_pack_once<T>(pool.x, in.packs[i]);
      }
    }
#pragma unroll
    for (int i = 0; i < reach * reach; ++i) {
      if (const int pack = pack_within(pooled, cell, cell.y - i / reach, cell.x - i % reach);
          pack >= 0) {
        in.windows[i] = {load_pack<T>(masked_dy, pack),
                         static_cast<const uint2*>(pool.argmax)[pack]};
      }
    }
    return in;
  }

  /// The part of a window's gradient that goes to one of its taps.
  __device__ static Floats gradient_at(const Window& window, unsigned tap) {
    Pack<T> g = window.dy;
#pragma unroll
    for (int i = 0; i < pack_words; ++i) {
      const unsigned equal = __vcmpeq4(i < 2 ? window.taps.x : window.taps.y, tap * 0x01010101U);
      g.words[i] &= __byte_perm(equal, 0, i % 2 == 0 ? 0x1100 : 0x3322);
    }
    return convert_pack<float>(g);
  }

  __device__ void store(int /*column*/, const Constants& k, const Loaded& in,
                        const Coord& /*coord*/) const {
#pragma unroll
    for (int pixel = 0; pixel < 4; ++pixel) {
      Floats result = k.b * convert_pack<float>(in.x[pixel]) + k.c;
#pragma unroll
      for (int i = 0; i < reach * reach; ++i) {
        const int row = pixel / 2 + i / reach * pool_stride;
        const int column = pixel % 2 + i % reach * pool_stride;
        if (row < Side && column < Side) {
          result = k.a * gradient_at(in.windows[i], row * Side + column) + result;
        }
      }
      if (in.packs[pixel] >= 0) {
        store_pack(dx, in.packs[pixel], convert_pack<T>(result));
      }
    }
  }
};

Rows rows_of(const Shape& shape, bh_dtype dtype) { return {shape.pixels(), shape.c, dtype}; }

/// Calls body.operator()<T, Side>().
void with_type_and_side(bh_dtype dtype, const NormPool& pool, const auto& body) {
  with_half_type(dtype, [&](auto zero) {
    if (pool.geometry.down.kernel == 2) {
      body.template operator()<decltype(zero), 2>();
    } else {
      body.template operator()<decltype(zero), 3>();
    }
  });
}

WholeColumns whole_columns(const void* data) {
  return WholeColumns(Parts{{const_cast<void*>(data)}});
}

} // namespace

void batch_norm_pool(const BatchNormForward& args, const NormPool& pool, const Reducer& reducer,
                     cudaStream_t stream) {
  const Forward shared{args, scratch_coefficients(args.rows, reducer)};
  const Rows pooled = rows_of(pool.geometry.y, args.rows.dtype);
  with_type_and_side(args.rows.dtype, pool, [&]<class T, int Side>() {
    const NormaliseAndPool<T, Side> map{shared, pool};
    if (args.sums != nullptr) {
      launch_summed_map(map, pooled, reducer, stream);
    } else {
      launch_sum(Statistics<T, WholeColumns>{shared, whole_columns(pool.x)}, args.rows, reducer,
                 stream);
      launch_map(map, pooled, reducer, stream);
    }
  });
}

void batch_norm_pool_backward(const BatchNormBackward& args, const NormPool& pool, void* dx,
                              const Reducer& reducer, cudaStream_t stream) {
  Backward shared{args, scratch_coefficients(args.rows, reducer)};
  shared.masked_dy = pool.selected;
  const bh_dtype dtype = args.rows.dtype;
  with_type_and_side(dtype, pool, [&]<class T, int Side>() {
    launch_sum(GradientSums<T, WholeColumns>{shared, whole_columns(pool.selected)},
               rows_of(pool.geometry.y, dtype), reducer, stream);
    launch_map(PooledInputGradient<T, Side>{shared, pool, dx},
               rows_of(cells_of(pool.geometry), dtype), reducer, stream);
  });
}

} // namespace bh::cuda
