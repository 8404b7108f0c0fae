#pragma once

#include <bench_host/graph.hpp>
#include <bench_host/random.hpp>

namespace bh::plain {

/// A view of the first of a batch of matrices.
template <class T> struct Matrix {
  T* data = nullptr;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t pitch = 0;        ///< From row to row or, if `column_major`, from column to column.
  std::int64_t batch_stride = 0; ///< From matrix to matrix.
  bool column_major = false;

  BH_HOST_DEVICE std::int64_t row_stride() const { return column_major ? 1 : pitch; }
  BH_HOST_DEVICE std::int64_t column_stride() const { return column_major ? pitch : 1; }
  BH_HOST_DEVICE T& operator()(std::int64_t i, std::int64_t j) const {
    return data[i * row_stride() + j * column_stride()];
  }

  /// Another of the batch.
  BH_HOST_DEVICE Matrix operator[](std::int64_t index) const {
    return {data + index * batch_stride, rows, columns, pitch, batch_stride, column_major};
  }

  Matrix transposed(bool really = true) const {
    return really ? Matrix{data, columns, rows, pitch, batch_stride, !column_major} : *this;
  }
  Matrix some_rows(std::int64_t first, std::int64_t count) const {
    return {&(*this)(first, 0), count, columns, pitch, batch_stride, column_major};
  }
  Matrix some_columns(std::int64_t first, std::int64_t count) const {
    return {&(*this)(0, first), rows, count, pitch, batch_stride, column_major};
  }
};

template <class T> Matrix<T> dense_matrix(T* data, std::int64_t rows, std::int64_t columns) {
  return {data, rows, columns, columns, rows * columns};
}

/// A dense channels-last array has a matrix of W rows and C columns for each n and h.
template <class Array> auto matrices_of(const Array& array) {
  return dense_matrix(array.data, array.shape.w, array.shape.c);
}

} // namespace bh::plain
