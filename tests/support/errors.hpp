// How far arrays in host memory are from each other.
#pragma once

#include "step/tensor_io.hpp"

namespace bh::host::test {

/// Of their difference.
inline double root_mean_square(const Values& a, const Values& b) {
  double squares = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    squares += (a[i] - b[i]) * (a[i] - b[i]);
  }
  return std::sqrt(squares / static_cast<double>(a.size()));
}

inline double root_mean_square(const Values& values) {
  return root_mean_square(values, Values(values.size()));
}

/// The L2 norm of the difference over that of `expected`.
inline double relative_error(const Values& actual, const Values& expected) {
  return root_mean_square(actual, expected) / std::max(root_mean_square(expected), 1e-300);
}

/// The largest error of one element, relative to its own size or the typical size.
inline double worst_element_error(const Values& actual, const Values& expected) {
  const double typical = std::max(root_mean_square(expected), 1e-300);
  double worst = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const double error =
        std::abs(actual[i] - expected[i]) / std::max(std::abs(expected[i]), typical);
    worst = std::max(worst, std::isnan(error) ? HUGE_VAL : error);
  }
  return worst;
}

} // namespace bh::host::test
