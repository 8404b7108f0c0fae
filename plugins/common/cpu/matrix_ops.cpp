// A task takes a band of a matrix's rows. So attention holds the scores of one band of queries at a
// time, and its backward pass computes them again.
#include "common/cpu/matrix_ops.hpp"

#include "common/cpu/loops.hpp"
#include "common/plain/attention_head.hpp"

#include <exception>

namespace bh::cpu {
namespace {

using plain::AttentionHead;
using plain::Matrix;

constexpr std::int64_t band_rows = 96;

/// Calls run(task) in parallel. An exception may not leave a parallel region, so it is passed on.
void for_each_task(std::int64_t count, const std::function<void(std::int64_t)>& run) {
  std::exception_ptr failure;
#pragma omp parallel for schedule(dynamic)
  for (std::int64_t task = 0; task < count; ++task) {
    try {
      run(task);
    } catch (...) {
#pragma omp critical
      failure = std::current_exception();
    }
  }
  if (failure) {
    std::rethrow_exception(failure);
  }
}

std::int64_t count_bands(std::int64_t rows) { return round_up(rows, band_rows) / band_rows; }

template <class T> Matrix<T> band_of(const Matrix<T>& matrix, std::int64_t band) {
  return matrix.some_rows(band * band_rows, std::min(band_rows, matrix.rows - band * band_rows));
}

template <class T> void matmul(const Node& node, AddProduct<T> add_product, const Arrays<T>& a) {
  const auto left = plain::matrices_of(a.in[0]).transposed(node.number("transpose_a") != 0);
  const auto right = plain::matrices_of(a.in[1]).transposed(node.number("transpose_b") != 0);
  const auto y = plain::matrices_of(a.out[0]);
  const std::int64_t bands = count_bands(y.rows);
  for_each_task(a.out[0].shape.n * a.out[0].shape.h * bands, [&](std::int64_t task) {
    const std::int64_t matrix = task / bands;
    add_product(band_of(left[matrix], task % bands), right[matrix],
                band_of(y[matrix], task % bands));
  });
}

/// A band of `queries`, or of their gradients, times the transpose of the `keys` or values that the
/// band sees.
template <class T>
Matrix<T> band_scores(const AttentionHead<T>& head, std::int64_t band, const Matrix<T>& queries,
                      const Matrix<T>& keys, AddProduct<T> add_product, std::vector<T>& storage) {
  const Matrix<T> own = band_of(queries, band);
  const std::int64_t seen = head.visible(0, band * band_rows + own.rows - 1).end;
  storage.assign(own.rows * seen, 0);
  const Matrix<T> scores = plain::dense_matrix(storage.data(), own.rows, seen);
  add_product(own, keys.some_rows(0, seen).transposed(), scores);
  return scores;
}

/// Replaces a query's scores by their probabilities, and returns the log-sum-exp.
template <class T>
T softmax_of_visible(const AttentionHead<T>& head, std::int64_t query, T* row, std::int64_t keys) {
  const auto sees = head.visible(0, query);
  T largest = -std::numeric_limits<T>::infinity();
  for (std::int64_t j = 0; j < keys; ++j) {
    row[j] *= head.scale;
    largest = sees(j) ? std::max(largest, row[j]) : largest;
  }
  for (std::int64_t j = 0; j < keys; ++j) {
    row[j] = sees(j) ? std::exp(row[j] - largest) : 0;
  }
  const auto total = static_cast<T>(sum_over(keys, [=](auto j) { return row[j]; }));
  if (total == 0) {
    return 0;
  }
  std::transform(row, row + keys, row, [=](T weight) { return weight / total; });
  return largest + std::log(total);
}

template <class T> void attention(const Node& node, AddProduct<T> add_product, const Arrays<T>& a) {
  const Shape shape = a.out[1].shape; // N, heads, H, queries.
  const std::int64_t bands = count_bands(shape.w);
  for_each_task(shape.n * shape.h * shape.c * bands, [&](std::int64_t task) {
    const AttentionHead<T> head(node, a, task / bands % shape.c, task / bands / shape.c);
    const std::int64_t band = task % bands;
    std::vector<T> storage;
    const Matrix<T> p = band_scores(head, band, head.q, head.k, add_product, storage);
    for (std::int64_t i = 0; i < p.rows; ++i) {
      const std::int64_t query = band * band_rows + i;
      head.log_sum_exp(query, 0) = softmax_of_visible(head, query, &p(i, 0), p.columns);
    }
    add_product(p, head.v.some_rows(0, p.columns), band_of(head.y, band));
  });
}

/// A task takes a whole head, since all its bands add to dk and dv.
template <class T>
void attention_backward(const Node& node, AddProduct<T> add_product, const Arrays<T>& a) {
  const Shape shape = a.in[2].shape; // N, heads, H, queries.
  for_each_task(shape.n * shape.h * shape.c, [&](std::int64_t task) {
    const AttentionHead<T> head(node, a, task % shape.c, task / shape.c);
    std::vector<T> p_storage;
    std::vector<T> ds_storage;
    for (std::int64_t band = 0; band < count_bands(shape.w); ++band) {
      const Matrix<T> p = band_scores(head, band, head.q, head.k, add_product, p_storage);
      const Matrix<T> ds = band_scores(head, band, head.dy, head.v, add_product, ds_storage);
      for (std::int64_t i = 0; i < p.rows; ++i) {
        const std::int64_t query = band * band_rows + i;
        const auto sees = head.visible(0, query);
        const T total = head.log_sum_exp(query, 0);
        const auto dot = static_cast<T>(
            sum_over(head.y.columns, [&](auto c) { return head.dy(query, c) * head.y(query, c); }));
        for (std::int64_t j = 0; j < p.columns; ++j) {
          p(i, j) = sees(j) ? std::exp(head.scale * p(i, j) - total) : 0;
          ds(i, j) = head.scale * p(i, j) * (ds(i, j) - dot);
        }
      }
      add_product(ds, head.k.some_rows(0, p.columns), band_of(head.dq, band));
      add_product(ds.transposed(), band_of(head.q, band), head.dk.some_rows(0, p.columns));
      add_product(p.transposed(), band_of(head.dy, band), head.dv.some_rows(0, p.columns));
    }
  });
}

} // namespace

template <class T>
Kernel matrix_kernel(const Graph& graph, const Node& node, AddProduct<T> add_product) {
  const auto loop = node.op == "matmul"      ? matmul<T>
                    : node.op == "attention" ? attention<T>
                                             : attention_backward<T>;
  return staged_kernel<T>(graph, node, [=](const Arrays<T>& a) {
    for (const Array<T>& result : a.out) {
      for_each(result.shape, [=](auto i, auto) { result[i] = 0; });
    }
    loop(node, add_product, a);
  });
}

template Kernel matrix_kernel(const Graph&, const Node&, AddProduct<float>);
template Kernel matrix_kernel(const Graph&, const Node&, AddProduct<double>);

} // namespace bh::cpu
