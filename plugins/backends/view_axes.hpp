// A view's dimensions in the order that its elements are counted in, with as few as will do.
#pragma once

#include <bench_host/error.hpp>

#include <algorithm>

namespace bh {

/// Innermost first: C, W, H, N. An axis that continues the one before it is merged into that one,
/// so a dense view has one axis and one with padded channels has two. The rest have size 1.
struct ViewAxes {
  explicit ViewAxes(const bh_view& view) {
    for (const int dimension : {1, 3, 2, 0}) {
      const std::int64_t size = view.dims[dimension];
      if (size == 1) {
        continue;
      }
      if (count > 0 && view.strides[dimension] == sizes[count - 1] * strides[count - 1]) {
        sizes[count - 1] *= size;
      } else {
        sizes[count] = size;
        strides[count++] = view.strides[dimension];
      }
    }
  }

  bool dense() const { return count <= 1 && strides[0] == 1; }
  std::int64_t elements() const { return sizes[0] * sizes[1] * sizes[2] * sizes[3]; }

  std::int64_t sizes[4] = {1, 1, 1, 1};
  std::int64_t strides[4] = {1, 0, 0, 0};
  int count = 0;
};

/// `view` may also have no data, and then any dims.
inline void require_dims_of(const bh_view& model, const bh_view& view) {
  if (view.data != nullptr && !std::equal(view.dims, view.dims + 4, model.dims)) {
    throw Error("the checker was given two views whose dims differ");
  }
}

} // namespace bh
