// A row's largest value and its sum of exponentials, in one pass.
#pragma once

#include "common/cuda/approximations.cuh"
#include "common/cuda/row_teams.cuh"

#include <cfloat>
#include <climits>

namespace bh::cuda {

__device__ inline Floats exp_of(const Floats& pack) {
  return map_elements([](float value) { return fast_exp2(value * log2_e); }, pack);
}

struct RowSoftmax {
  float largest = -FLT_MAX; ///< Finite, so that an input of minus infinity gives no NaN.
  float sum = 0;            ///< Of exp(x - largest).
  int argmax = INT_MAX;     ///< The first of the largest, if it is this thread's.

  /// The reader must fill its padding with minus infinity.
  __device__ static RowSoftmax of(const RowTeams& teams, RowReader<1>& row) {
    RowSoftmax own;
    row.each([&](int column, const auto& x) { own.add(column, x[0]); });
    const float largest =
        reduce_threads(own.largest, teams.size(), [](float a, float b) { return fmaxf(a, b); });
    return {largest, teams.sum(own.sum * __expf(own.largest - largest)),
            own.largest == largest ? own.argmax : INT_MAX};
  }

private:
  __device__ void add(int column, const Floats& x) {
    float most = largest;
#pragma unroll
    for (const float value : x.at) {
      most = fmaxf(most, value);
    }
    if (most > largest) {
      sum *= __expf(largest - most);
      largest = most;
#pragma unroll
      for (int i = pack_size - 1; i >= 0; --i) {
        argmax = x.at[i] == most ? column * pack_size + i : argmax;
      }
    }
    sum += sum_of(exp_of(x - largest));
  }
};

} // namespace bh::cuda
