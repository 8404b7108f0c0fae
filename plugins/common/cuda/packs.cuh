// Arithmetic on packs of 8 elements whose type is known only at run time.
#pragma once

#include "common/cuda/elements.cuh"
#include "common/cuda/kernels.hpp"

namespace bh::cuda {

/// A pack as it lies in memory. Converting waits for the load, so a thread that wants several loads
/// in flight makes all of them before it converts any.
struct RawPack {
  uint4 chunks[2];

  __device__ static RawPack load(const void* data, bh_dtype dtype, std::int64_t pack) {
    const uint4* first = static_cast<const uint4*>(data) + (dtype == BH_F32 ? 2 * pack : pack);
    return {{first[0], dtype == BH_F32 ? first[1] : uint4{}}};
  }

  /// Zeros if it is null.
  __device__ static RawPack load(const Typed& from, std::int64_t pack) {
    return from.data != nullptr ? load(from.data, from.dtype, pack) : RawPack{};
  }

  __device__ Floats floats(bh_dtype dtype) const {
    return dtype == BH_F32 ? as<float>() : dtype == BH_F16 ? as<__half>() : as<__nv_bfloat16>();
  }

private:
  template <class T> __device__ Floats as() const {
    Pack<T> typed;
    memcpy(&typed, chunks, sizeof typed);
    return convert_pack<float>(typed);
  }
};

__device__ inline void store_results(const Results& to, std::int64_t pack, const Floats& value) {
  if (to.data != nullptr) {
    store_floats(to.data, to.dtype, pack, value);
  }
  if (to.narrow != nullptr) {
    store_floats(to.narrow, to.narrow_dtype, pack, value);
  }
}

/// function(a[i], b[i], ...) for each element.
template <class Function, class... Packs>
__device__ Floats map_elements(Function function, const Packs&... packs) {
  Floats result;
#pragma unroll
  for (int i = 0; i < pack_size; ++i) {
    result.at[i] = function(packs.at[i]...);
  }
  return result;
}

__device__ inline Floats splat(float value) {
  return map_elements([=] { return value; });
}

__device__ inline Floats operator+(const Floats& a, const Floats& b) {
  return map_elements([](float p, float q) { return p + q; }, a, b);
}

__device__ inline Floats operator-(const Floats& a, const Floats& b) {
  return map_elements([](float p, float q) { return p - q; }, a, b);
}

__device__ inline Floats operator*(const Floats& a, const Floats& b) {
  return map_elements([](float p, float q) { return p * q; }, a, b);
}

__device__ inline Floats operator-(const Floats& a, float b) { return a - splat(b); }
__device__ inline Floats operator*(const Floats& a, float b) { return a * splat(b); }

__device__ inline float sum_of(const Floats& pack) {
  return ((pack.at[0] + pack.at[1]) + (pack.at[2] + pack.at[3])) +
         ((pack.at[4] + pack.at[5]) + (pack.at[6] + pack.at[7]));
}

/// The pack `column` of a row of `channels`, with `fill` in its padding.
__device__ inline Floats with_padding(Floats pack, int column, int channels, float fill = 0) {
  if (const int real = channels - column * pack_size; real < pack_size) {
#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      pack.at[i] = i < real ? pack.at[i] : fill;
    }
  }
  return pack;
}

} // namespace bh::cuda
