// Attention as in FlashAttention-2. Scores live in registers, a step at a time, with the softmax
// and all sums in fp32. Backward computes them again from the log-sum-exp: once with the queries
// resident, for dq, and once with the keys, for dk and dv. That takes seven products where atomic
// additions would take five, but each result has one writer.
// A Tiling names the Block that loads and multiplies.
#pragma once

#include "common/cuda/attention_block.cuh"

#include <cfloat>

namespace bh::cuda {

/// A softmax over scores that come in steps, for one row of a lane.
struct OnlineSoftmax {
  float maximum = -FLT_MAX; ///< In base 2. Finite, so that a row of hidden keys gives no NaN.
  float sum = 0;            ///< Of this lane's columns.

  /// Turns scores into weights, and returns the factor for what earlier weights have summed.
  __device__ float update(auto& scores, int row, float scale) {
    float largest = -INFINITY;
    for_each_in_row(scores, row, [&](float score, int) { largest = fmaxf(largest, score); });
    largest = fmaxf(maximum, quad_max(largest) * scale);
    const float factor = fast_exp2(maximum - largest);
    maximum = largest;
    sum *= factor;
    for_each_in_row(scores, row, [&](float& score, int) {
      score = fast_exp2(fmaf(score, scale, -largest));
      sum += score;
    });
    return factor;
  }
};

template <class Tiling>
__global__ void __launch_bounds__(32 * Tiling::warps, Tiling::blocks_per_sm)
    attention_forward(const __grid_constant__ AttentionProblem problem,
                      const __grid_constant__ typename Tiling::Operands operands,
                      AttentionGrid grid) {
  if constexpr (Tiling::compiled) {
    const typename Tiling::template Block<Resident::queries> block(problem, operands, grid);
    const auto q = block.resident(0);
    typename Tiling::Results y{};
    OnlineSoftmax softmax[Tiling::lane_rows];
    block.for_each_key_step([&](int first, std::uint64_t visible, auto k, auto v) {
      typename Tiling::template Scores<decltype(k)> scores;
      block.multiply(scores, q, k);
      block.await(scores);
      block.hide_keys(scores, first, visible);
#pragma unroll
      for (int row = 0; row < Tiling::lane_rows; ++row) {
        const float factor = softmax[row].update(scores, row, problem.scale * log2_e);
        for_each_in_row(y, row, [&](float& value, int) { value *= factor; });
      }
      block.accumulate(y, scores, v);
      block.await(y);
    });
#pragma unroll
    for (int row = 0; row < Tiling::lane_rows; ++row) {
      const float sum = quad_sum(softmax[row].sum);
      const float factor = sum == 0 ? 0.0F : __fdividef(1, sum);
      for_each_in_row(y, row, [&](float& value, int) { value *= factor; });
      if (block.leads_row() && block.token(row) < problem.queries) {
        operands.log_sum_exp[block.log_sum_exp_index(block.token(row))] =
            sum == 0 ? 0.0F : (softmax[row].maximum + log2f(sum)) * (1 / log2_e);
      }
    }
    block.store(operands.y, y);
  }
}

/// The dot product of a row of each, by the four lanes that share it. 0 beyond the last row.
template <class T>
__device__ float dot_rows(const GlobalMatrix<T>& a, const GlobalMatrix<T>& b, int row) {
  constexpr int width = sizeof(T) == 2 ? pack_size : 1;
  const int end = row < a.rows ? a.columns : 0;
  float sum = 0;
#pragma unroll 2
  for (int column = fragment_column() / 2 * width; column < end; column += 4 * width) {
    if constexpr (sizeof(T) == 2) {
      const Floats left = convert_pack<float>(load_pack<T>(a.at(row, column), 0));
      const Floats right = convert_pack<float>(load_pack<T>(b.at(row, column), 0));
#pragma unroll
      for (int i = 0; i < pack_size; ++i) {
        sum += left.at[i] * right.at[i];
      }
    } else {
      sum += load_float(a.data, a.dtype, a.index(row, column)) *
             load_float(b.data, b.dtype, b.index(row, column));
    }
  }
  return quad_sum(sum);
}

/// Turns a score into its weight, and the weight's gradient into that of the scaled score.
__device__ inline void softmax_gradient(float& score, float& gradient, float scale,
                                        const QueryStatistics& query) {
  score = fast_exp2(fmaf(score, scale, -query.log2_sum_exp));
  gradient = score * (gradient - query.delta);
}

/// Also leaves each query's statistics in scratch memory.
template <class Tiling>
__global__ void __launch_bounds__(32 * Tiling::warps, Tiling::blocks_per_sm)
    attention_query_gradient(const __grid_constant__ AttentionProblem problem,
                             const __grid_constant__ typename Tiling::Operands operands,
                             AttentionGrid grid) {
  if constexpr (Tiling::compiled) {
    const typename Tiling::template Block<Resident::queries> block(problem, operands, grid);
    const auto q = block.resident(0);
    const auto dy = block.resident(1);
    QueryStatistics statistics[Tiling::lane_rows];
#pragma unroll
    for (int row = 0; row < Tiling::lane_rows; ++row) {
      const int query = block.token(row);
      const bool exists = query < problem.queries;
      statistics[row] = {exists ? operands.log_sum_exp[block.log_sum_exp_index(query)] * log2_e : 0,
                         dot_rows(block.matrix(operands.dy, problem.queries),
                                  block.matrix(operands.y, problem.queries), query)};
      if (exists && block.leads_row()) {
        block.statistics(operands.scratch)[query] = statistics[row];
      }
    }
    typename Tiling::Results dq{};
    block.for_each_key_step([&](int first, std::uint64_t visible, auto k, auto v) {
      typename Tiling::template Scores<decltype(k)> scores;
      decltype(scores) gradients;
      block.multiply(scores, q, k);
      block.multiply(gradients, dy, v);
      block.await(scores, gradients);
      block.hide_keys(scores, first, visible);
#pragma unroll
      for (int row = 0; row < Tiling::lane_rows; ++row) {
        for_each_in_row(scores, row, [&](float& score, int column) {
          softmax_gradient(score, held(gradients, row, column), problem.scale * log2_e,
                           statistics[row]);
        });
      }
      block.accumulate(dq, gradients, k);
      block.await(dq);
    });
#pragma unroll
    for (int row = 0; row < Tiling::lane_rows; ++row) {
      for_each_in_row(dq, row, [&](float& value, int) { value *= problem.scale; });
    }
    block.store(operands.dq, dq);
  }
}

/// dk and dv, from the transposed scores. A masked key's row is computed like any other, and
/// replaced by zeros at the end.
template <class Tiling>
__global__ void __launch_bounds__(32 * Tiling::warps, Tiling::blocks_per_sm)
    attention_key_gradients(const __grid_constant__ AttentionProblem problem,
                            const __grid_constant__ typename Tiling::Operands operands,
                            AttentionGrid grid) {
  if constexpr (Tiling::compiled) {
    const typename Tiling::template Block<Resident::keys> block(problem, operands, grid);
    const auto k = block.resident(0);
    const auto v = block.resident(1);
    typename Tiling::Results dk{};
    typename Tiling::Results dv{};
    block.for_each_query_step([&](int first, const QueryStatistics* statistics, auto q, auto dy) {
      typename Tiling::template Scores<decltype(q)> scores;
      decltype(scores) gradients;
      block.multiply(scores, k, q);
      block.multiply(gradients, v, dy);
      block.await(scores, gradients);
      if (problem.causal && first < block.warp_token() + Tiling::warp_rows) {
        block.hide(scores, [&](int key) { return ~low_bits(key - first); });
      }
      for_each_in_row(scores, 0, [&](float, int column) {
        const QueryStatistics query = statistics[fragment_column() + column];
#pragma unroll
        for (int row = 0; row < Tiling::lane_rows; ++row) {
          softmax_gradient(held(scores, row, column), held(gradients, row, column),
                           problem.scale * log2_e, query);
        }
      });
      block.accumulate(dv, scores, dy);
      block.accumulate(dk, gradients, q);
      block.await(dk, dv);
    });
#pragma unroll
    for (int row = 0; row < Tiling::lane_rows; ++row) {
      const bool visible = block.is_visible(operands.mask, block.token(row));
      for_each_in_row(dk, row,
                      [&](float& value, int) { value = visible ? value * problem.scale : 0.0F; });
      for_each_in_row(dv, row, [&](float& value, int) { value = visible ? value : 0.0F; });
    }
    block.store(operands.dk, dk);
    block.store(operands.dv, dv);
  }
}

} // namespace bh::cuda
