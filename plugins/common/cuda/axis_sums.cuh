// Sums of an activation along any of its four axes, in a fixed order. Memory-bound.
//
// Each pack of the result is a slot, and each pack that adds to it a term. A block has `width`
// neighbouring slots side by side, `depth` threads for each of them, and as many such sets as fill
// it. Where that leaves the GPU idle, several blocks split a slot's terms, and a second launch adds
// their partial sums.
#pragma once

#include "common/cuda/extents.cuh"
#include "common/cuda/packs.cuh"

#include <bit>

namespace bh::cuda {

inline constexpr int axis_block = 256;
inline constexpr int terms_in_flight = 4;

struct AxisTiling {
  /// Sums x along the axes on which y has a size of 1. With no multiprocessors it never splits.
  AxisTiling(const Shape& x, const Shape& y, int multiprocessors)
      : AxisTiling(x, y, {x.n / y.n, x.c / y.c, x.h / y.h, x.w / y.w}) {
    constexpr int blocks_per_sm = 4;
    constexpr int least_terms = 8; // For each thread.
    const int own_terms = divide_up(terms, depth);
    if (own_terms > 2 * least_terms) {
      splits = std::clamp(blocks_per_sm * multiprocessors / blocks(), 1, own_terms / least_terms);
    }
  }

  int blocks() const { return divide_up(slots, axis_block / depth); }

  /// For an op that makes `sums` sums.
  std::uint64_t scratch_bytes(int sums) const {
    return splits > 1 ? sizeof(Floats) * splits * slots * sums : 0;
  }

  Extents kept;
  Extents summed;
  Strides strides;
  int slots;
  int terms;
  int width = 1;
  int depth = 1;
  int splits = 1;

private:
  AxisTiling(const Shape& x, const Shape& y, const Shape& along)
      : kept(y), summed(along), strides(x), slots(static_cast<int>(packs_of(y))),
        terms(static_cast<int>(packs_of(along))) {
    std::int64_t adjacent = 1; // Slots whose terms lie side by side.
    for (const auto size : {&Shape::c, &Shape::w, &Shape::h, &Shape::n}) {
      if (along.*size > 1) {
        break;
      }
      adjacent *= size == &Shape::c ? kept.packs_per_row.value() : y.*size;
    }
    const auto power_up_to = [](std::int64_t wanted, int most) {
      return static_cast<int>(std::bit_ceil<std::uint64_t>(std::min<std::int64_t>(wanted, most)));
    };
    width = power_up_to(adjacent, 8);
    depth = power_up_to(divide_up(terms, terms_in_flight), axis_block / width);
  }
};

/// Where the sums go. An op's sums for one slot are consecutive packs.
struct AxisResult {
  enum class Form : std::uint8_t {
    packs,
    one_channel, ///< Each pack's elements are summed too, into its first.
    one_float    ///< Likewise, without the padding.
  };

  void* data;
  bh_dtype dtype = BH_F32;
  float scale = 1;
  Form form = Form::packs;

  __device__ void store(std::int64_t pack, const Floats& sum) const {
    if (form == Form::one_float) {
      static_cast<float*>(data)[pack] = sum_of(sum) * scale;
    } else {
      // Not Floats{{total}}: in a conditional, nvcc 13.0 leaves its other elements undefined.
      store_floats(data, dtype, pack,
                   form == Form::packs ? sum * scale
                                       : with_padding(splat(sum_of(sum) * scale), 0, 1));
    }
  }
};

/// Adds up the `depth` threads of each slot, of which this one is number `level`. Number 0 gets the
/// result.
__device__ inline Floats sum_over_depth(Floats sum, const AxisTiling& tiling, int level) {
  __shared__ Floats partial[axis_block];
  for (int half = tiling.depth / 2; half > 0; half /= 2) {
    if (level >= half && level < 2 * half) {
      partial[threadIdx.x] = sum;
    }
    __syncthreads();
    if (level < half) {
      sum = sum + partial[threadIdx.x + half * tiling.width];
    }
  }
  __syncthreads();
  return sum;
}

/// Op has the number `sums`, constants(place of the slot, its first pack), load(pack) and
/// add(constants, loaded, sums).
template <class Op>
__global__ void __launch_bounds__(axis_block, 2)
    sum_along_axes(const Op op, const AxisTiling tiling, const AxisResult result) {
  wait_for_prior_grids();
  launch_dependent_grids();
  const int line = static_cast<int>(threadIdx.x) / tiling.width;
  const int level = line % tiling.depth;
  const std::int64_t slot = std::int64_t{blockIdx.x} * (axis_block / tiling.depth) +
                            line / tiling.depth * tiling.width + threadIdx.x % tiling.width;
  Floats sums[Op::sums]{};
  if (slot < tiling.slots) {
    const Pixel place = tiling.kept.place(static_cast<int>(slot));
    const int first = tiling.strides.pack(place);
    const auto constants = op.constants(place, first);
    const unsigned step = tiling.depth * tiling.splits;
    const auto terms = static_cast<unsigned>(tiling.terms);
#pragma unroll 1
    for (unsigned term = blockIdx.y * tiling.depth + level; term < terms;
         term += terms_in_flight * step) {
      decltype(op.load(0)) loaded[terms_in_flight]{};
#pragma unroll
      for (int i = 0; i < terms_in_flight; ++i) {
        if (const unsigned own = term + i * step; own < terms) {
          loaded[i] =
              op.load(first + tiling.strides.pack(tiling.summed.place(static_cast<int>(own))));
        }
      }
#pragma unroll
      for (int i = 0; i < terms_in_flight; ++i) {
        if (term + i * step < terms) {
          op.add(constants, loaded[i], sums);
        }
      }
    }
  }
#pragma unroll
  for (int i = 0; i < Op::sums; ++i) {
    const Floats sum = sum_over_depth(sums[i], tiling, level);
    if (level == 0 && slot < tiling.slots) {
      result.store((std::int64_t{blockIdx.y} * tiling.slots + slot) * Op::sums + i, sum);
    }
  }
}

/// Adds up `splits` arrays of `packs` fp32 packs.
void add_splits(const void* partials, int splits, int packs, const AxisResult& result,
                cudaStream_t stream);

template <class Op>
void launch_axis_sums(const Op& op, const AxisTiling& tiling, const AxisResult& result,
                      void* scratch, cudaStream_t stream) {
  const bool split = tiling.splits > 1;
  launch(sum_along_axes<Op>, {dim3(tiling.blocks(), tiling.splits), axis_block}, stream, op, tiling,
         split ? AxisResult{scratch} : result);
  if (split) {
    add_splits(scratch, tiling.splits, tiling.slots * Op::sums, result, stream);
  }
}

/// The loads of an op that reads one or two tensors of the same shape and type.
struct TwoOperands {
  static constexpr int sums = 1;

  struct Loaded {
    RawPack a;
    RawPack b;
  };

  bh_dtype dtype;
  const void* a;
  const void* b; ///< May be null.
  bh_dtype b_dtype = dtype;

  __device__ int constants(const Pixel&, int) const { return 0; }
  __device__ Loaded load(int pack) const {
    return {RawPack::load(a, dtype, pack),
            b != nullptr ? RawPack::load(b, b_dtype, pack) : RawPack{}};
  }
};

} // namespace bh::cuda
