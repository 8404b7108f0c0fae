// Each thread makes one element of the result, from the windows that concern it.
#pragma once

#include "backends/reference_cuda/plain_op.cuh"
#include "common/pool_geometry.hpp"

namespace bh::reference_cuda {

class PoolWindows {
public:
  explicit PoolWindows(const PoolGeometry& pool)
      : pool_(pool), x_height_(pool.x.h), x_width_(pool.x.w), y_height_(pool.y.h),
        y_width_(pool.y.w) {}

  /// Calls visit(element of x, tap) for the window of y's element `at`, in order, without padding.
  template <class Visit> __device__ void for_each_source(Element at, Visit visit) const {
    const auto across = y_width_.divide(at.pixel);
    const auto down = y_height_.divide(across.quotient);
    const Range rows = pool_.down.window(static_cast<int>(down.rest));
    const Range columns = pool_.across.window(static_cast<int>(across.rest));
    const int divisor = divisor_of(static_cast<int>(down.rest), static_cast<int>(across.rest));
    const Range real_rows = rows.within(pool_.down.in);
    const Range real_columns = columns.within(pool_.across.in);
    for (int row = real_rows.begin; row < real_rows.end; ++row) {
      for (int column = real_columns.begin; column < real_columns.end; ++column) {
        visit(((down.quotient * pool_.x.h + row) * pool_.x.w + column) * pool_.x.c + at.c,
              Tap{place_in(row, column, rows, columns), divisor});
      }
    }
  }

  /// Calls visit(element of y, tap) for each window that holds x's element `at`.
  template <class Visit> __device__ void for_each_window_over(Element at, Visit visit) const {
    const auto across = x_width_.divide(at.pixel);
    const auto down = x_height_.divide(across.quotient);
    const auto row = static_cast<int>(down.rest);
    const auto column = static_cast<int>(across.rest);
    const Range rows = pool_.down.windows_over(row);
    const Range columns = pool_.across.windows_over(column);
    for (int i = rows.begin; i < rows.end; ++i) {
      for (int j = columns.begin; j < columns.end; ++j) {
        visit(((down.quotient * pool_.y.h + i) * pool_.y.w + j) * pool_.y.c + at.c,
              Tap{place_in(row, column, pool_.down.window(i), pool_.across.window(j)),
                  divisor_of(i, j)});
      }
    }
  }

private:
  __device__ static int place_in(int row, int column, Range rows, Range columns) {
    return (row - rows.begin) * columns.size() + column - columns.begin;
  }

  __device__ int divisor_of(int i, int j) const {
    return pool_.down.divisor(i) * pool_.across.divisor(j);
  }

  PoolGeometry pool_;
  IndexDivisor x_height_;
  IndexDivisor x_width_;
  IndexDivisor y_height_;
  IndexDivisor y_width_;
};

// The first of equal maxima wins, and the last NaN.
inline void max_pool(const PoolGeometry& pool, const Arrays& a) {
  const PoolWindows windows(pool);
  const double* x = a.in[0].data;
  double* y = a.out[0].data;
  double* argmax = a.out[1].data;
  for_each(a.stream, extent_of(a.out[0]), [=] __device__(Element at) {
    double largest = 0;
    int place = -1;
    windows.for_each_source(at, [&](std::int64_t j, Tap tap) {
      if (place < 0 || x[j] > largest || isnan(x[j])) {
        largest = x[j];
        place = tap.number;
      }
    });
    y[at.i] = largest;
    argmax[at.i] = place;
  });
}

inline void max_pool_backward(const PoolGeometry& pool, const Arrays& a) {
  const PoolWindows windows(pool);
  const double* dy = a.in[0].data;
  const double* argmax = a.in[1].data;
  double* dx = a.out[0].data;
  for_each(a.stream, extent_of(a.out[0]), [=] __device__(Element at) {
    double total = 0;
    windows.for_each_window_over(
        at, [&](std::int64_t j, Tap tap) { total += argmax[j] == tap.number ? dy[j] : 0; });
    dx[at.i] = total;
  });
}

inline void avg_pool(const PoolGeometry& pool, const Arrays& a) {
  const PoolWindows windows(pool);
  const double* x = a.in[0].data;
  double* y = a.out[0].data;
  const auto is_global = [](const PoolAxis& axis) {
    return axis.out == 1 && axis.pad == 0 && axis.window(0).size() == axis.in;
  };
  if (is_global(pool.down) && is_global(pool.across)) { // Too few results to fill the card.
    const auto count = static_cast<double>(pool.x.h * pool.x.w);
    channel_sums(a.stream, per_sample(pool.x), ValueOf{x}, y, a.scratch);
    for_each(a.stream, extent_of(a.out[0]), [=] __device__(Element at) { y[at.i] /= count; });
    return;
  }
  for_each(a.stream, extent_of(a.out[0]), [=] __device__(Element at) {
    double total = 0;
    windows.for_each_source(at, [&](std::int64_t j, Tap tap) { total += x[j] / tap.count; });
    y[at.i] = total;
  });
}

inline void avg_pool_backward(const PoolGeometry& pool, const Arrays& a) {
  const PoolWindows windows(pool);
  const double* dy = a.in[0].data;
  double* dx = a.out[0].data;
  for_each(a.stream, extent_of(a.out[0]), [=] __device__(Element at) {
    double total = 0;
    windows.for_each_window_over(at, [&](std::int64_t j, Tap tap) { total += dy[j] / tap.count; });
    dx[at.i] = total;
  });
}

inline Ops pooling_ops() {
  Ops ops;
  for (const auto& [name, launch] : {std::pair{"max_pool", &max_pool},
                                     {"max_pool_backward", &max_pool_backward},
                                     {"avg_pool", &avg_pool},
                                     {"avg_pool_backward", &avg_pool_backward}}) {
    const auto prepare = [run = launch](const Graph& graph, const Node& node, std::uint32_t) {
      return staged_kernel(graph, node, std::bind_front(run, pool_geometry(graph, node)),
                           run == &avg_pool ? channel_sums_bytes : 0);
    };
    ops[name] = {{"kernel", "stride", "pad", "pad_end", "ceil_mode", "count_pad"}, prepare};
    ops[std::string("adaptive_") + name] = {{}, prepare};
  }
  return ops;
}

} // namespace bh::reference_cuda
