#include "base/summary.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace bh::host {

double mean(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values.at((values.size() - 1) / 2) + values.at(values.size() / 2)) / 2;
}

double percentile(std::vector<double> values, double percent) {
  std::ranges::sort(values);
  const double rank = std::ceil(percent * static_cast<double>(values.size()) / 100);
  return values.at(std::max<std::size_t>(static_cast<std::size_t>(rank), 1) - 1);
}

double standard_deviation(const std::vector<double>& values) {
  const double centre = mean(values);
  double squares = 0;
  for (const double value : values) {
    squares += (value - centre) * (value - centre);
  }
  return values.size() > 1 ? std::sqrt(squares / static_cast<double>(values.size() - 1)) : 0;
}

double relative_spread(std::vector<double> values) {
  constexpr double sigma_per_mad = 1.4826; // For a normal distribution.
  const double centre = median(values);
  std::ranges::for_each(values, [&](double& value) { value = std::abs(value - centre); });
  return sigma_per_mad * median(values) / centre;
}

} // namespace bh::host
