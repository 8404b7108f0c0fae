// GELU for the epilogues of tensor-core products, where its instructions compete with the main
// loop's. Each element takes one exponential and one reciprocal. The gate is within 1e-6.
#pragma once

#include "backends/custom/staging.cuh"
#include "common/cuda/packs.cuh"

#include <numbers>

namespace bh::custom {

/// GELU is x times its gate.
struct Gate {
  float value;
  float slope;
};

/// The normal distribution function, by formula 26.2.17 of Abramowitz and Stegun.
__device__ inline Gate erf_gate(float x) {
  constexpr float peak = std::numbers::inv_sqrtpi_v<float> / std::numbers::sqrt2_v<float>;
  const float t = cuda::fast_reciprocal(1 + 0.2316419F * fabsf(x));
  const float density = cuda::fast_exp2(x * x * (-cuda::log2_e / 2));
  const float series =
      peak * 0.319381530F +
      t * (peak * -0.356563782F +
           t * (peak * 1.781477937F + t * (peak * -1.821255978F + t * (peak * 1.330274429F))));
  const float tail = density * t * series;
  return {x < 0 ? tail : 1 - tail, peak * density};
}

/// (1 + tanh(u)) / 2 is the logistic function of 2u.
__device__ inline Gate tanh_gate(float x) {
  constexpr float gain = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  constexpr float cubic = 0.044715F * gain;
  const float square = x * x;
  const float y = cuda::fast_reciprocal(
      1 + cuda::fast_exp2(x * (-cuda::log2_e * gain - cuda::log2_e * cubic * square)));
  return {y, (y - y * y) * (gain + 3 * cubic * square)};
}

/// use(x, gate) for each element.
__device__ Floats map_gates(Gelu kind, const Floats& pack, auto use) {
  return kind == Gelu::erf
             ? cuda::map_elements([&](float x) { return use(x, erf_gate(x)); }, pack)
             : cuda::map_elements([&](float x) { return use(x, tanh_gate(x)); }, pack);
}

__device__ inline Floats gelu(Gelu kind, const Floats& pack) {
  return map_gates(kind, pack, [](float x, Gate gate) { return x * gate.value; });
}

__device__ inline Floats gelu_slope(Gelu kind, const Floats& pack) {
  return map_gates(kind, pack, [](float x, Gate gate) { return gate.value + x * gate.slope; });
}

} // namespace bh::custom
