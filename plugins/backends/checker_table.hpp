// What the checkers of all devices share: the table, and the rules that checker/1 states.
#pragma once

#include <bench_host/device.hpp>
#include <bench_host/random.hpp>

#include <cmath>

namespace bh {

/// The table of a class with a constructor that takes a Device, and the table's other functions.
template <class Self> constexpr bh_checker_table checker_table_of() {
  bh_checker_table table{};
  table.create = [](const bh_device* device, void** self, bh_error* error) {
    return guard(error, [&] { *self = new Self(Device(device)); });
  };
  table.destroy = [](void* self) { delete static_cast<Self*>(self); };
  table.convert = [](void* self, const bh_conversion* conversion, bh_error* error) {
    return guard(error, [&] { static_cast<Self*>(self)->convert(read_descriptor(conversion)); });
  };
  table.record = [](void* self, const bh_evidence* evidence, bh_error* error) {
    return guard(error, [&] { static_cast<Self*>(self)->record(read_descriptor(evidence)); });
  };
  table.compare = [](void* self, const bh_view* actual, const bh_view* expected,
                     bh_comparison* result, bh_error* error) {
    return guard(error, [&] {
      bh_comparison found = static_cast<Self*>(self)->compare(*actual, *expected);
      found.size = result->size;
      std::memcpy(result, &found, std::min<std::size_t>(found.size, sizeof found));
    });
  };
  table.drain = [](void* self, bh_error* error) {
    return guard(error, [&] { static_cast<Self*>(self)->drain(); });
  };
  return table;
}

/// What errors are measured against where the expected value is smaller. Never a NaN.
BH_HOST_DEVICE inline double error_floor(double expected_squares, std::int64_t count) {
  const double root_mean_square = std::sqrt(expected_squares / static_cast<double>(count));
  return root_mean_square > 1e-300 ? root_mean_square : 1e-300;
}

/// One element's candidate for bh_comparison::worst.
BH_HOST_DEVICE inline double relative_error(double actual, double expected, double floor) {
  const double error = std::fabs(actual - expected);
  const double size = std::fabs(expected);
  const double ratio = error / (size > floor ? size : floor);
  return ratio < HUGE_VAL ? ratio : HUGE_VAL; // Any value that is not finite gives it or a NaN.
}

/// Truncates and saturates; a NaN gives 0. A plain cast would be undefined for those.
template <class Integer> BH_HOST_DEVICE Integer to_integer(double value) {
  constexpr double least = sizeof(Integer) == 1 ? 0 : INT32_MIN;
  constexpr double most = sizeof(Integer) == 1 ? UINT8_MAX : INT32_MAX;
  const double clamped = value < least ? least : value > most ? most : value;
  return static_cast<Integer>(std::isnan(value) ? 0 : clamped);
}

} // namespace bh
