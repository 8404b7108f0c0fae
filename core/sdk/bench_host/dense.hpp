// Moving a tensor in host memory, of any type and layout, to and from a dense channels-last array.
#pragma once

#include <bench_host/graph.hpp>

namespace bh {

/// Calls visit(offset in the layout, offset in the dense array) for each element.
template <class Visit> void for_each_element(const Tensor& tensor, Visit visit) {
  const Shape shape = tensor.shape;
  const std::int64_t* strides = tensor.layout.strides;
  const std::int64_t channel_stride = strides[1];
#ifdef _OPENMP
#pragma omp parallel for if (shape.elements() > 16384)
#endif
  for (std::int64_t pixel = 0; pixel < shape.pixels(); ++pixel) {
    const std::int64_t row = pixel / shape.w;
    const std::int64_t base =
        row / shape.h * strides[0] + row % shape.h * strides[2] + pixel % shape.w * strides[3];
    for (std::int64_t c = 0; c < shape.c; ++c) {
      visit(base + c * channel_stride, pixel * shape.c + c);
    }
  }
}

template <class T> void read_dense(const Tensor& tensor, const void* data, T* dense) {
  with_type(tensor.dtype, [&](auto zero) {
    const auto* stored = static_cast<const decltype(zero)*>(data);
    for_each_element(tensor, [=](auto at, auto i) { dense[i] = convert<T>(stored[at]); });
  });
}

template <class T> void write_dense(const Tensor& tensor, void* data, const T* dense, bool add) {
  with_type(tensor.dtype, [&](auto zero) {
    using Stored = decltype(zero);
    auto* stored = static_cast<Stored*>(data);
    for_each_element(tensor, [=](auto at, auto i) {
      stored[at] = convert<Stored>(add ? dense[i] + convert<T>(stored[at]) : dense[i]);
    });
  });
}

} // namespace bh
