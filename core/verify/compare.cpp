#include "verify/compare.hpp"

#include <fmt/format.h>

#include <limits>

namespace bh::host {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double tiny = 1e-300;

} // namespace

std::pair<double, double> resolution(bh_dtype dtype) {
  return dtype == BH_F16    ? std::pair{0x1p-11, 0x1p-24}
         : dtype == BH_BF16 ? std::pair{0x1p-8, 0x1p-126}
                            : std::pair{0x1p-24, 0x1p-126};
}

Tolerances tolerances_for(bh_dtype dtype, bool tf32) {
  if (dtype == BH_BF16) {
    return {1.6e-2, 0.2};
  }
  if (dtype == BH_F16 || tf32) {
    return {2e-3, 0.1};
  }
  return dtype == BH_F64 ? Tolerances{1e-12, 1e-6} : Tolerances{5e-5, 5e-3};
}

void Finding::consider(Finding other) {
  other.error = std::isnan(other.error) ? infinity : other.error;
  if (place.empty() || other.error / other.tolerance > error / tolerance) {
    *this = std::move(other);
  }
}

std::string Finding::text() const {
  return std::isinf(error)
             ? place + " is not finite"
             : fmt::format("{} is off by {:.2g}; {:.2g} is allowed", place, error, tolerance);
}

double root_mean_square(const Values& values) {
  double squares = 0;
#pragma omp parallel for reduction(+ : squares) if (values.size() > 16384)
  for (const double value : values) {
    squares += value * value;
  }
  return std::sqrt(squares / static_cast<double>(values.size()));
}

double root_mean_square(const Values& a, const Values& b) {
  double squares = 0;
#pragma omp parallel for reduction(+ : squares) if (a.size() > 16384)
  for (std::size_t i = 0; i < a.size(); ++i) {
    squares += (a[i] - b[i]) * (a[i] - b[i]);
  }
  return std::sqrt(squares / static_cast<double>(a.size()));
}

double relative_error(const Values& actual, const Values& expected, double least_rms) {
  return root_mean_square(actual, expected) /
         std::max({root_mean_square(expected), least_rms, tiny});
}

double worst_element_error(const Values& actual, const Values& expected) {
  const double typical = std::max(root_mean_square(expected), tiny);
  double worst = 0;
#pragma omp parallel for reduction(max : worst) if (actual.size() > 16384)
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const double error =
        std::abs(actual[i] - expected[i]) / std::max(std::abs(expected[i]), typical);
    worst = std::max(worst, std::isnan(error) ? infinity : error);
  }
  return worst;
}

} // namespace bh::host
