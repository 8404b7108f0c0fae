#include "run/tensor_io.hpp"

#include <bench_host/dense.hpp>
#include <bench_host/random.hpp>

#include <numbers>

namespace bh::host {

void upload(const Device& device, const Tensor& tensor, void* memory, const Values& values) {
  BulkVector<std::byte> stored(tensor.bytes());
  write_dense(tensor, stored.data(), values.data(), false);
  device.copy_now(memory, stored.data(), stored.size());
}

Values download(const Device& device, const Tensor& tensor, const void* memory) {
  BulkVector<std::byte> stored(tensor.bytes());
  device.copy_now(stored.data(), memory, stored.size());
  Values values(tensor.shape.elements());
  read_dense(tensor, stored.data(), values.data());
  return values;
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
