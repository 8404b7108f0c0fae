// Plain summaries of a list of numbers, which must not be empty.
#pragma once

#include <vector>

namespace bh::host {

double mean(const std::vector<double>& values);
double median(std::vector<double> values);
/// The least of `values` that `percent` of them do not exceed.
double percentile(std::vector<double> values, double percent);
/// Of a sample; 0 for a single value.
double standard_deviation(const std::vector<double>& values);
/// The deviation as a share of the median, estimated so that a few outliers do not move it.
double relative_spread(std::vector<double> values);

} // namespace bh::host
