// The CPU's recipe/1.
#pragma once

#include "common/device_table.hpp"
#include "devices/group_states.hpp"

#include <bench_host/descriptors.hpp>
#include <bench_host/numeric.hpp>

#include <numeric>

namespace bh::cpu {

template <class T> void sum_squares_of(const T* values, std::uint64_t count, double* sums) {
#pragma omp parallel for if (count > 16384)
  for (std::uint64_t part = 0; part < BH_PARTIAL_SUMS; ++part) {
    const std::uint64_t end = count * (part + 1) / BH_PARTIAL_SUMS;
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (std::uint64_t i = count * part / BH_PARTIAL_SUMS; i < end; ++i) {
      const auto value = convert<double>(values[i]);
      sum += value * value;
    }
    sums[part] = sum;
  }
}

inline void sum_squares(const bh_span* values, double* sums, bh_stream) {
  with_type(values->dtype, [&](auto zero) {
    sum_squares_of(static_cast<const decltype(zero)*>(values->data), values->count, sums);
  });
}

inline void write_states(const bh_group_states* given, bh_stream) {
  const bh_group_states request = read_descriptor(given);
  const double sum = std::accumulate(request.squares, request.squares + request.square_count, 0.0);
  for (std::uint32_t group = 0; group < request.group_count; ++group) {
    write_group_state(request, group, sum);
  }
}

inline constexpr bh_recipe_table recipe_table{Entry<&sum_squares>::checked,
                                              Entry<&write_states>::checked};

} // namespace bh::cpu
