// Element types on the GPU. Kernels move 8 elements at a time and compute in fp32.
#pragma once

#include "common/cuda/launch.cuh"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

namespace bh::cuda {

inline constexpr int pack_size = 8;

template <class T> struct alignas(sizeof(T) == 1 ? 8 : 16) Pack {
  T at[pack_size];
};

/// In words. Given halves, the compiler would take a pack apart right after a conditional load, and
/// so wait for that load before it issued the next.
template <class T>
  requires(sizeof(T) == 2 && !std::is_integral_v<T>)
struct alignas(16) Pack<T> {
  unsigned words[pack_size / 2];
};

using Floats = Pack<float>;

/// Two neighbouring elements. Those of a half type stay in one word: taken one at a time, each bf16
/// would fill a register, and be rounded by an instruction of a quarter of the speed.
template <class T> using Two = std::conditional_t<sizeof(T) == 2, unsigned, float2>;

template <class T> __device__ float2 widen_two(Two<T> two) {
  if constexpr (std::is_same_v<T, __half>) {
    __half2 both;
    memcpy(static_cast<void*>(&both), &two, sizeof two);
    return __half22float2(both);
  } else if constexpr (std::is_same_v<T, __nv_bfloat16>) {
    return {__uint_as_float(two << 16), __uint_as_float(two & 0xFFFF0000U)};
  } else {
    return two;
  }
}

template <class T> __device__ Two<T> round_two(float2 value) {
  Two<T> two;
  const auto take = [&](auto both) { memcpy(&two, &both, sizeof two); };
  if constexpr (std::is_same_v<T, __half>) {
    take(__floats2half2_rn(value.x, value.y));
  } else if constexpr (std::is_same_v<T, __nv_bfloat16>) {
    take(__floats2bfloat162_rn(value.x, value.y));
  } else {
    two = value;
  }
  return two;
}

template <class To, class From> __device__ Pack<To> convert_pack(const Pack<From>& from) {
  if constexpr (std::is_same_v<To, From>) {
    return from;
  } else {
    Two<From> given[pack_size / 2];
    Two<To> made[pack_size / 2];
    memcpy(given, &from, sizeof from);
#pragma unroll
    for (int i = 0; i < pack_size / 2; ++i) {
      made[i] = round_two<To>(widen_two<From>(given[i]));
    }
    Pack<To> to;
    memcpy(static_cast<void*>(&to), made, sizeof to);
    return to;
  }
}

template <class T> __device__ Pack<T> load_pack(const void* data, std::int64_t pack) {
  return static_cast<const Pack<T>*>(data)[pack];
}

/// For data that is not read again soon, and so should leave the cache first.
template <class T> __device__ Pack<T> load_pack_once(const void* data, std::int64_t pack) {
#ifdef __CUDA_ARCH__
  constexpr int count = sizeof(Pack<T>) / sizeof(uint4);
  uint4 chunks[count];
#pragma unroll
  for (int i = 0; i < count; ++i) {
    chunks[i] = __ldcs(static_cast<const uint4*>(data) + pack * count + i);
  }
  Pack<T> result;
  memcpy(&result, chunks, sizeof result);
  return result;
#else
  return load_pack<T>(data, pack);
#endif
}

template <class T> __device__ void store_pack(void* data, std::int64_t pack, const Pack<T>& value) {
  static_cast<Pack<T>*>(data)[pack] = value;
}

// The next five take the type at run time, for kernels that mix types.

__device__ inline Floats load_floats(const void* data, bh_dtype dtype, std::int64_t pack) {
  return dtype == BH_F32   ? load_pack<float>(data, pack)
         : dtype == BH_F16 ? convert_pack<float>(load_pack<__half>(data, pack))
                           : convert_pack<float>(load_pack<__nv_bfloat16>(data, pack));
}

/// Returns what was stored, after rounding.
__device__ inline Floats store_floats(void* data, bh_dtype dtype, std::int64_t pack,
                                      const Floats& value) {
  const auto store = [&](auto rounded) {
    store_pack(data, pack, rounded);
    return convert_pack<float>(rounded);
  };
  return dtype == BH_F32   ? store(value)
         : dtype == BH_F16 ? store(convert_pack<__half>(value))
                           : store(convert_pack<__nv_bfloat16>(value));
}

__device__ inline float load_float(const void* data, bh_dtype dtype, std::int64_t i) {
  return dtype == BH_F32   ? static_cast<const float*>(data)[i]
         : dtype == BH_F16 ? static_cast<float>(static_cast<const __half*>(data)[i])
                           : static_cast<float>(static_cast<const __nv_bfloat16*>(data)[i]);
}

__device__ inline void prefetch_element(const void* data, bh_dtype dtype, std::int64_t i) {
  prefetch_to_l2(static_cast<const char*>(data) + i * (dtype == BH_F32 ? 4 : 2));
}

/// Returns what was stored, after rounding.
__device__ inline float store_float(void* data, bh_dtype dtype, std::int64_t i, float value) {
  return dtype == BH_F32   ? static_cast<float*>(data)[i] = value
         : dtype == BH_F16 ? static_cast<float>(static_cast<__half*>(data)[i] = value)
                           : static_cast<float>(static_cast<__nv_bfloat16*>(data)[i] = value);
}

__device__ inline bool all_finite(const Floats& values) {
  bool finite = true;
#pragma unroll
  for (const float value : values.at) {
    finite &= isfinite(value);
  }
  return finite;
}

/// A bit for each element that a ReLU passed. It takes the rounded result, which is what an unfused
/// backward pass would see.
template <class T> __device__ std::uint8_t relu_mask(const Pack<T>& result) {
  const Floats values = convert_pack<float>(result);
  unsigned bits = 0;
#pragma unroll
  for (int i = 0; i < pack_size; ++i) {
    bits |= values.at[i] <= 0 ? 0U : 1U << i;
  }
  return static_cast<std::uint8_t>(bits);
}

__device__ inline float masked(float gradient, unsigned mask, int i) {
  return (mask >> i & 1U) != 0 ? gradient : 0.0F;
}

/// Over all 32 lanes, each of which gets the result.
__device__ inline float warp_sum(float value) {
  for (int distance = 16; distance > 0; distance /= 2) {
    value += __shfl_xor_sync(~0U, value, distance);
  }
  return value;
}

inline void require_gpu_type(std::int64_t dtype) {
  if (dtype != BH_F32 && dtype != BH_F16 && dtype != BH_BF16) {
    throw Unsupported("GPU kernels take fp32, fp16 and bf16 only");
  }
}

/// Calls `body` with a value of the half type that `dtype` stands for.
void with_half_type(std::int64_t dtype, const auto& body) {
  if (dtype == BH_F16) {
    body(__half{});
  } else {
    body(__nv_bfloat16{});
  }
}

/// The same, for fp32 too.
void with_gpu_type(std::int64_t dtype, const auto& body) {
  require_gpu_type(dtype);
  if (dtype == BH_F32) {
    body(float{});
  } else {
    with_half_type(dtype, body);
  }
}

} // namespace bh::cuda
