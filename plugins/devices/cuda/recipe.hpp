// The GPU's recipe/1.
#pragma once

#include "common/device_table.hpp"

namespace bh::cuda {

void sum_squares(const bh_span* values, double* sums, bh_stream stream);
void write_states(const bh_group_states* given, bh_stream stream);

inline constexpr bh_recipe_table recipe_table{Entry<&sum_squares>::checked,
                                              Entry<&write_states>::checked};

} // namespace bh::cuda
