#include "run/tensor_io.hpp"

#include <bench_host/dense.hpp>
#include <bench_host/random.hpp>

#include <numbers>

namespace bh::host {

void upload(const Device& device, const Tensor& tensor, void* memory, const Values& values) {
  std::vector<std::byte> stored(tensor.bytes());
  write_dense(tensor, stored.data(), values.data(), false);
  device.copy_now(memory, stored.data(), stored.size());
}

Values download(const Device& device, const Tensor& tensor, const void* memory) {
  std::vector<std::byte> stored(tensor.bytes());
  device.copy_now(stored.data(), memory, stored.size());
  Values values(tensor.shape.elements());
  read_dense(tensor, stored.data(), values.data());
  return values;
}

Values random_values(std::uint64_t key, std::int64_t count, double bound) {
  Values values(count);
#pragma omp parallel for if (count > 16384)
  for (std::int64_t i = 0; i < count; ++i) {
    values[i] = bound * random_signed(key, i);
  }
  return values;
}

// Box and Muller's transform, which makes two at a time.
Values normal_values(std::uint64_t key, std::int64_t count, double deviation) {
  Values values(round_up(count, 2));
#pragma omp parallel for if (count > 16384)
  for (std::int64_t i = 0; i < count; i += 2) {
    const double radius = deviation * std::sqrt(-2 * std::log((1 - random_signed(key, i)) / 2));
    const double angle = std::numbers::pi * random_signed(key, i + 1);
    values[i] = radius * std::cos(angle);
    values[i + 1] = radius * std::sin(angle);
  }
  values.resize(count);
  return values;
}

} // namespace bh::host
