// Element types on the GPU. Kernels move 8 elements at a time and compute in fp32.
#pragma once

#include "common/cuda/runtime.hpp"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>

namespace bh::cuda {

inline constexpr int pack_size = 8;

template <class T> struct alignas(sizeof(T) == 1 ? 8 : 16) Pack {
  T at[pack_size];
};

using Floats = Pack<float>;

template <class To, class From> __device__ Pack<To> convert_pack(const Pack<From>& from) {
  Pack<To> to;
#pragma unroll
  for (int i = 0; i < pack_size; ++i) {
    to.at[i] = static_cast<To>(static_cast<float>(from.at[i]));
  }
  return to;
}

template <class T> __device__ Pack<T> load_pack(const void* data, std::int64_t pack) {
  return static_cast<const Pack<T>*>(data)[pack];
}

template <class T> __device__ void store_pack(void* data, std::int64_t pack, const Pack<T>& value) {
  static_cast<Pack<T>*>(data)[pack] = value;
}

// The next four take the type at run time, for kernels that mix types.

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
  unsigned bits = 0;
#pragma unroll
  for (int i = 0; i < pack_size; ++i) {
    bits |= static_cast<float>(result.at[i]) <= 0 ? 0U : 1U << i;
  }
  return static_cast<std::uint8_t>(bits);
}

__device__ inline float gate(float gradient, unsigned mask, int i) {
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

/// Calls `body` with a value of the type that `dtype` stands for.
template <class Body> void with_gpu_type(std::int64_t dtype, Body&& body) {
  require_gpu_type(dtype);
  if (dtype == BH_F32) {
    body(float{});
  } else if (dtype == BH_F16) {
    body(__half{});
  } else {
    body(__nv_bfloat16{});
  }
}

inline constexpr int flat_block = 256;

template <class Body> __global__ void for_each_index(std::int64_t count, Body body) {
  const std::int64_t step = std::int64_t{gridDim.x} * flat_block;
  for (std::int64_t i = std::int64_t{blockIdx.x} * flat_block + threadIdx.x; i < count; i += step) {
    body(i);
  }
}

/// Runs body(i) on the GPU for each i below `count`.
template <class Body> void launch_flat(std::int64_t count, cudaStream_t stream, const Body& body) {
  const auto blocks = std::clamp<std::int64_t>((count + flat_block - 1) / flat_block, 1, 1 << 20);
  for_each_index<<<static_cast<unsigned>(blocks), flat_block, 0, stream>>>(count, body);
  check_launch("launching a kernel");
}

} // namespace bh::cuda
