// Single instructions of the special function unit. They are within 2 ulp, and flush subnormals.
#pragma once

namespace bh::cuda {

inline constexpr float log2_e = 1.44269504F;

__device__ inline float fast_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

__device__ inline float fast_reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

} // namespace bh::cuda
