#include "step/tensor_io.hpp"

#include <bench_host/dense.hpp>
#include <bench_host/random.hpp>

#include <numbers>

namespace bh::host {

bh_view dense_view(const Shape& shape, bh_dtype dtype, void* data) {
  return view_of({"", shape, dtype, BH_PLAIN, BH_INPUT, channels_last(shape)}, data);
}

Shape shape_of(const bh_view& view) {
  return {view.dims[0], view.dims[1], view.dims[2], view.dims[3]};
}

std::uint64_t bytes_spanned(const bh_view& view) {
  std::int64_t last = 0;
  for (int axis = 0; axis < 4; ++axis) {
    last += (view.dims[axis] - 1) * view.strides[axis];
  }
  return (last + 1) * bh_dtype_bytes(view.dtype);
}

Values download(const TensorRef& placed) {
  Tensor tensor{"", shape_of(placed.view), static_cast<bh_dtype>(placed.view.dtype)};
  std::ranges::copy(placed.view.strides, tensor.layout.strides);
  BulkVector<std::byte> stored(placed.device != nullptr ? bytes_spanned(placed.view) : 0);
  if (placed.device != nullptr) {
    placed.device->copy_now(stored.data(), placed.view.data, stored.size());
  }
  Values values(tensor.shape.elements());
  read_dense(tensor, placed.device != nullptr ? stored.data() : placed.view.data, values.data());
  if (placed.gain != 1) {
    std::ranges::for_each(values, [&](double& value) { value *= placed.gain; });
  }
  return values;
}

void upload(const Device& device, const Tensor& tensor, void* memory, const Values& values) {
  BulkVector<std::byte> stored(tensor.bytes());
  write_dense(tensor, stored.data(), values.data(), false);
  device.copy_now(memory, stored.data(), stored.size());
}

Values download(const Device& device, const Tensor& tensor, const void* memory) {
  return download({view_of(tensor, const_cast<void*>(memory)), &device});
}

Values random_values(std::uint64_t key, std::int64_t count, double bound, std::int64_t first) {
  Values values(count);
#pragma omp parallel for if (count > 16384)
  for (std::int64_t i = 0; i < count; ++i) {
    values[i] = bound * random_signed(key, first + i);
  }
  return values;
}

// Box and Muller's transform, which makes two at a time.
Values normal_values(std::uint64_t key, std::int64_t count, double deviation, std::int64_t first) {
  Values values(count);
#pragma omp parallel for if (count > 16384)
  for (std::int64_t i = -(first % 2); i < count; i += 2) {
    const double radius =
        deviation * std::sqrt(-2 * std::log((1 - random_signed(key, first + i)) / 2));
    const double angle = std::numbers::pi * random_signed(key, first + i + 1);
    const double pair[] = {radius * std::cos(angle), radius * std::sin(angle)};
    for (std::int64_t at = std::max<std::int64_t>(i, 0); at < std::min(i + 2, count); ++at) {
      values[at] = pair[at - i];
    }
  }
  return values;
}

} // namespace bh::host
