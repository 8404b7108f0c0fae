// GELU and SiLU for results that are rounded to 11 bits or fewer, where the library's functions
// would keep a kernel from memory speed. Each is x times a gate, which takes one exponential and
// one reciprocal here, and is within 1e-6.
#pragma once

#include "common/activation.hpp"
#include "common/cuda/approximations.cuh"
#include "common/cuda/packs.cuh"

#include <numbers>

namespace bh::cuda {

struct Gate {
  float value;
  float slope;
};

__device__ inline Gate logistic_gate(float x) {
  const float y = fast_reciprocal(1 + fast_exp2(-log2_e * x));
  return {y, y - y * y};
}

/// By formula 26.2.17 of Abramowitz and Stegun.
__device__ inline Gate normal_gate(float x) {
  constexpr float peak = std::numbers::inv_sqrtpi_v<float> / std::numbers::sqrt2_v<float>;
  const float t = fast_reciprocal(1 + 0.2316419F * fabsf(x));
  const float bell = fast_exp2(x * x * (-log2_e / 2));
  float series = peak * 1.330274429F;
  series = series * t - peak * 1.821255978F;
  series = series * t + peak * 1.781477937F;
  series = series * t - peak * 0.356563782F;
  series = series * t + peak * 0.319381530F;
  const float tail = bell * t * series;
  return {x < 0 ? tail : 1 - tail, peak * bell};
}

/// (1 + tanh(u)) / 2 is the logistic function of 2u.
__device__ inline Gate tanh_gate(float x) {
  constexpr float gain = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  constexpr float cubic = 0.044715F * gain;
  const float square = x * x;
  const Gate gate = logistic_gate(x * (gain + cubic * square));
  return {gate.value, gate.slope * (gain + 3 * cubic * square)};
}

/// use(x, its gate) for each element.
__device__ Floats map_gates(Gating gating, const Floats& pack, auto use) {
  if (gating == Gating::logistic) {
    return map_elements([&](float x) { return use(x, logistic_gate(x)); }, pack);
  }
  return gating == Gating::normal
             ? map_elements([&](float x) { return use(x, normal_gate(x)); }, pack)
             : map_elements([&](float x) { return use(x, tanh_gate(x)); }, pack);
}

__device__ inline Floats gated(Gating gating, const Floats& pack) {
  return map_gates(gating, pack, [](float x, Gate gate) { return x * gate.value; });
}

__device__ inline Floats gated_slope(Gating gating, const Floats& pack) {
  return map_gates(gating, pack, [](float x, Gate gate) { return gate.value + x * gate.slope; });
}

} // namespace bh::cuda
