// Every op but the products, as plain loops. T is float or double.
#pragma once

#include "common/cpu/staging.hpp"

namespace bh::cpu {

template <class T> Ops elementwise_ops();
template <class T> Ops broadcast_ops();
template <class T> Ops indexing_ops();
template <class T> Ops batch_norm_ops();
template <class T> Ops norm_ops();
template <class T> Ops pooling_ops();
template <class T> Ops loss_ops();

template <class T> Ops plain_ops() {
  Ops ops = elementwise_ops<T>();
  ops.merge(broadcast_ops<T>());
  ops.merge(indexing_ops<T>());
  ops.merge(batch_norm_ops<T>());
  ops.merge(norm_ops<T>());
  ops.merge(pooling_ops<T>());
  ops.merge(loss_ops<T>());
  return ops;
}

/// An op whose loop is given the node, for its attributes.
template <class T>
Op loop_op(void (*loop)(const Node&, const Arrays<T>&), std::vector<std::string> attributes = {}) {
  return {std::move(attributes), [loop](const Graph& graph, const Node& node, std::uint32_t) {
            return staged_kernel<T>(graph, node,
                                    [loop, node](const Arrays<T>& arrays) { loop(node, arrays); });
          }};
}

/// Calls visit(element, channel) for all of `shape`, in parallel.
template <class Visit> void for_each(const Shape& shape, Visit visit) {
#pragma omp parallel for if (shape.elements() > 16384)
  for (std::int64_t pixel = 0; pixel < shape.pixels(); ++pixel) {
#pragma omp simd
    for (std::int64_t c = 0; c < shape.c; ++c) {
      visit(pixel * shape.c + c, c);
    }
  }
}

/// The sum of term(i) for i below `count`, on the calling thread.
template <class Term> double sum_over(std::int64_t count, Term term) {
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (std::int64_t i = 0; i < count; ++i) {
    sum += term(i);
  }
  return sum;
}

/// Each channel's sum of term(element, channel), in an order that no thread count changes.
template <class Term> std::vector<double> channel_sums(const Shape& shape, Term term) {
  constexpr std::int64_t parts = 32;
  std::vector<double> sums(parts * shape.c, 0.0);
#pragma omp parallel for if (shape.elements() > 16384)
  for (std::int64_t part = 0; part < parts; ++part) {
    double* own = &sums[part * shape.c];
    const std::int64_t end = shape.pixels() * (part + 1) / parts;
    for (std::int64_t pixel = shape.pixels() * part / parts; pixel < end; ++pixel) {
#pragma omp simd
      for (std::int64_t c = 0; c < shape.c; ++c) {
        own[c] += term(pixel * shape.c + c, c);
      }
    }
  }
  for (std::int64_t i = shape.c; i < parts * shape.c; ++i) {
    sums[i % shape.c] += sums[i];
  }
  sums.resize(shape.c);
  return sums;
}

} // namespace bh::cpu
