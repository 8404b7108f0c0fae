// Summary statistics of a list of numbers, which must not be empty.
#pragma once

#include <vector>

namespace bh::host {

double mean(const std::vector<double>& values);
double median(std::vector<double> values);
/// The nearest-rank percentile, which is always one of `values`.
double percentile(std::vector<double> values, double percent);
/// The sample standard deviation; 0 for a single value.
double standard_deviation(const std::vector<double>& values);
/// A robust coefficient of variation: the scaled median absolute deviation over the median.
double relative_spread(std::vector<double> values);

} // namespace bh::host
