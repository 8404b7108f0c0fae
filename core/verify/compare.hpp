// How far a result is from the oracle's, and how far it may be. docs/method.md gives the reasons.
#pragma once

#include "run/tensor_io.hpp"

namespace bh::host {

struct Tolerances {
  double group; ///< One launch group, on inputs that both sides share exactly.
  double step;  ///< A gradient of the whole network.
};

/// For arithmetic whose narrowest type is `dtype`.
Tolerances tolerances_for(bh_dtype dtype, bool tf32);

/// Half the distance between neighbouring values, relative to them, and the least value.
std::pair<double, double> resolution(bh_dtype dtype);

/// The worst comparison so far, judged by its share of its tolerance.
struct Finding {
  double error = 0;
  double tolerance = 1;
  std::string place = {};

  bool passed() const { return error <= tolerance; }
  /// A NaN counts as infinite.
  void consider(Finding other);
  std::string text() const;
};

double root_mean_square(const Values& values);
/// Of their difference.
double root_mean_square(const Values& a, const Values& b);

/// The L2 norm of the difference over that of `expected`. `least_rms` stands in for the size of
/// expected values that are smaller.
double relative_error(const Values& actual, const Values& expected, double least_rms = 0);

/// The largest error of one element, relative to its own size or the typical size.
double worst_element_error(const Values& actual, const Values& expected);

} // namespace bh::host
