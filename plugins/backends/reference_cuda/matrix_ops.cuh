// matmul and attention, made of the tiled product. Attention holds the scores of one head at a
// time, for a few samples.
#pragma once

#include "backends/reference_cuda/plain_op.cuh"
#include "backends/reference_cuda/product_kernels.hpp"
#include "common/plain/attention_head.hpp"

#include <cmath>

namespace bh::reference_cuda {

using Matrix = plain::Matrix<double>;
using Head = plain::AttentionHead<double>;

/// c = a * b for `count` matrices. Each is a group, whose a is an image of one row.
inline void multiply_batch(const Matrix& a, const Matrix& b, const Matrix& c, std::int64_t count,
                           cudaStream_t stream) {
  const Matrix stored = a.transposed(a.column_major);
  Product p;
  p.rows = c.rows;
  p.columns = c.columns;
  p.depth = p.part_depth = a.columns;
  p.groups = count;
  p.patches.across.pixels = IndexDivisor(stored.rows);
  p.patches.across.size = static_cast<int>(stored.rows);
  p.patches.across.pitch = stored.pitch;
  p.patches.channels = IndexDivisor(stored.columns);
  p.rows_are_pixels = !a.column_major;
  p.a_group_stride = a.batch_stride;
  p.b_run = IndexDivisor(p.depth);
  p.b_strides = {b.row_stride(), b.column_stride(), b.batch_stride};
  p.c_strides = {c.row_stride(), c.column_stride(), c.batch_stride};
  p.a = a.data;
  p.b = b.data;
  p.c = c.data;
  launch_product(p, nullptr, stream);
}

inline void matmul(const Node& node, const Arrays& a) {
  multiply_batch(plain::matrices_of(a.in[0]).transposed(node.number("transpose_a") != 0),
                 plain::matrices_of(a.in[1]).transposed(node.number("transpose_b") != 0),
                 plain::matrices_of(a.out[0]), a.out[0].shape.n * a.out[0].shape.h, a.stream);
}

/// For the first `count` of the head's batch. The scratch holds their scores.
inline void attend(const Head& head, std::int64_t count, const Arrays& a) {
  const Matrix p = plain::dense_matrix(a.scratch, head.q.rows, head.k.rows);
  multiply_batch(head.q, head.k.transposed(), p, count, a.stream);
  for_each_row(a.stream, count * p.rows, [=] __device__(std::int64_t number, int lane) {
    const std::int64_t matrix = number / p.rows;
    const std::int64_t query = number % p.rows;
    const Head::Visible sees = head.visible(matrix, query);
    double* row = p.data + number * p.columns;
    double largest = -HUGE_VAL;
    for (std::int64_t j = lane; j < p.columns; j += warp_threads) {
      largest = sees(j) ? fmax(largest, head.scale * row[j]) : largest;
    }
    largest = warp_max(largest);
    double total = 0;
    for (std::int64_t j = lane; j < p.columns; j += warp_threads) {
      row[j] = sees(j) ? exp(head.scale * row[j] - largest) : 0;
      total += row[j];
    }
    total = warp_sum(total);
    for (std::int64_t j = lane; total != 0 && j < p.columns; j += warp_threads) {
      row[j] /= total;
    }
    if (lane == 0) {
      head.log_sum_exp[matrix](query, 0) = total != 0 ? largest + log(total) : 0;
    }
  });
  multiply_batch(p, head.v, head.y, count, a.stream);
}

/// The scratch also holds the scores' gradients.
inline void attend_backward(const Head& head, std::int64_t count, const Arrays& a) {
  const Matrix p = plain::dense_matrix(a.scratch, head.q.rows, head.k.rows);
  const Matrix ds = p[count];
  multiply_batch(head.q, head.k.transposed(), p, count, a.stream);
  multiply_batch(head.dy, head.v.transposed(), ds, count, a.stream);
  for_each_row(a.stream, count * p.rows, [=] __device__(std::int64_t number, int lane) {
    const std::int64_t matrix = number / p.rows;
    const std::int64_t query = number % p.rows;
    const Head::Visible sees = head.visible(matrix, query);
    const double total = head.log_sum_exp[matrix](query, 0);
    double dot = 0;
    for (std::int64_t c = lane; c < head.y.columns; c += warp_threads) {
      dot += head.dy[matrix](query, c) * head.y[matrix](query, c);
    }
    dot = warp_sum(dot);
    for (std::int64_t j = lane; j < p.columns; j += warp_threads) {
      const std::int64_t i = number * p.columns + j;
      p.data[i] = sees(j) ? exp(head.scale * p.data[i] - total) : 0;
      ds.data[i] = head.scale * p.data[i] * (ds.data[i] - dot);
    }
  });
  multiply_batch(ds, head.k, head.dq, count, a.stream);
  multiply_batch(ds.transposed(), head.q, head.dk, count, a.stream);
  multiply_batch(p.transposed(), head.dy, head.dv, count, a.stream);
}

inline Kernel prepare_attention(const Graph& graph, const Node& node, std::uint32_t /*flags*/) {
  constexpr std::int64_t most_scores = std::int64_t{1} << 24; // Unless one matrix has more.
  const bool backward = node.op == "attention_backward";
  const std::size_t first = backward ? 3 : 0;
  const Shape q = graph.input(node, first).shape;
  const Shape k = node.inputs.size() - first < 3 ? q : graph.input(node, first + 1).shape;
  const std::int64_t matrices = q.n * q.h;
  const std::int64_t at_once = std::clamp<std::int64_t>(most_scores / (q.w * k.w), 1, matrices);
  const auto launch = [=](const Arrays& a) {
    const auto run = backward ? attend_backward : attend;
    for (std::int64_t matrix = 0; matrix < matrices; matrix += at_once) {
      for (int head = 0; head < node.number("heads"); ++head) {
        run(Head(node, a, head, matrix), std::min(at_once, matrices - matrix), a);
      }
    }
  };
  return staged_kernel(graph, node, launch,
                       sizeof(double) * at_once * q.w * k.w * (backward ? 2 : 1));
}

inline Ops matrix_ops() {
  const Op attention{{"heads", "scale", "causal"}, prepare_attention};
  return {{"matmul", plain_op(matmul, {"transpose_a", "transpose_b"})},
          {"attention", attention},
          {"attention_backward", attention}};
}

} // namespace bh::reference_cuda
