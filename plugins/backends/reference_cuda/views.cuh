// A view of any type and strides, read and written as doubles by a kernel.
#pragma once

#include "backends/checker_table.hpp"
#include "backends/reference_cuda/loops.cuh"
#include "backends/view_axes.hpp"

#include <bench_host/numeric.hpp>

#include <cuda_bf16.h>
#include <cuda_fp16.h>

namespace bh::reference_cuda {

/// As with_type, for a dtype that is known to be valid.
template <class Body> __device__ void with_device_type(std::int64_t dtype, Body body) {
  switch (dtype) {
  case BH_F32:
    return body(float{});
  case BH_F16:
    return body(__half{});
  case BH_BF16:
    return body(__nv_bfloat16{});
  case BH_F64:
    return body(double{});
  case BH_I32:
    return body(std::int32_t{});
  default:
    return body(std::uint8_t{});
  }
}

template <class T> __device__ double widened(T value) {
  if constexpr (std::is_class_v<T>) {
    return static_cast<float>(value);
  } else {
    return value;
  }
}

/// The half types round through fp32, as on the CPU.
template <class T> __device__ T narrowed(double value) {
  if constexpr (std::is_class_v<T>) {
    return T(static_cast<float>(value));
  } else if constexpr (std::is_integral_v<T>) {
    return to_integer<T>(value);
  } else {
    return static_cast<T>(value);
  }
}

/// A thread takes a batch of elements, block_threads apart, so that it has several loads in flight.
inline constexpr int batch_size = 4;
inline constexpr int block_elements = batch_size * block_threads;
using Batch = double[batch_size];

__device__ inline std::int64_t batch_index(std::int64_t first, int i) {
  return first + std::int64_t{i} * block_threads;
}

class DeviceView {
public:
  explicit DeviceView(const bh_view& view) : data_(view.data), dtype_(view.dtype) {
    with_type(dtype_, [](auto) {}); // Refuses one that is not known.
    const ViewAxes axes(view);
    elements_ = axes.elements();
    inner_axes_ = std::max(axes.count - 1, 0);
    outer_stride_ = axes.strides[inner_axes_];
    for (int axis = 0; axis < inner_axes_; ++axis) {
      sizes_[axis] = IndexDivisor(axes.sizes[axis]);
      strides_[axis] = axes.strides[axis];
    }
  }

  __host__ __device__ std::int64_t elements() const { return elements_; }

  /// Elements past the end are 0, like all those of a view without data.
  __device__ void read(std::int64_t first, Batch& values) const {
    std::int64_t offsets[batch_size];
    locate(first, offsets);
    with_device_type(dtype_, [&](auto zero) {
      decltype(zero) stored[batch_size];
      for (int i = 0; i < batch_size; ++i) {
        stored[i] = offsets[i] < 0 ? zero : static_cast<const decltype(zero)*>(data_)[offsets[i]];
      }
      for (int i = 0; i < batch_size; ++i) {
        values[i] = widened(stored[i]);
      }
    });
  }

  __device__ void write(std::int64_t first, const Batch& values) const {
    std::int64_t offsets[batch_size];
    locate(first, offsets);
    with_device_type(dtype_, [&](auto zero) {
      for (int i = 0; i < batch_size; ++i) {
        if (offsets[i] >= 0) {
          static_cast<decltype(zero)*>(data_)[offsets[i]] = narrowed<decltype(zero)>(values[i]);
        }
      }
    });
  }

private:
  /// -1 for an element that does not exist.
  __device__ void locate(std::int64_t first, std::int64_t (&offsets)[batch_size]) const {
    std::int64_t outer[batch_size];
    for (int i = 0; i < batch_size; ++i) {
      outer[i] = batch_index(first, i);
      offsets[i] = 0;
    }
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
      if (axis == inner_axes_) {
        break;
      }
      for (int i = 0; i < batch_size; ++i) {
        const auto [quotient, rest] = sizes_[axis].divide(outer[i]);
        outer[i] = quotient;
        offsets[i] += rest * strides_[axis];
      }
    }
    for (int i = 0; i < batch_size; ++i) {
      const bool exists = data_ != nullptr && batch_index(first, i) < elements_;
      offsets[i] = exists ? offsets[i] + outer[i] * outer_stride_ : -1;
    }
  }

  void* data_;
  std::int64_t dtype_;
  std::int64_t elements_ = 0;
  int inner_axes_ = 0;
  IndexDivisor sizes_[3];
  std::int64_t strides_[3] = {};
  std::int64_t outer_stride_ = 0;
};

} // namespace bh::reference_cuda
