// Tensors to and from a device, as dense channels-last arrays of doubles.
#pragma once

#include <bench_host/device.hpp>
#include <bench_host/graph.hpp>

namespace bh::host {

using Values = std::vector<double>;

/// Rounds to the tensor's type, and zeroes its padding.
void upload(const Device& device, const Tensor& tensor, void* memory, const Values& values);
Values download(const Device& device, const Tensor& tensor, const void* memory);

/// Uniform in [-bound, bound).
Values random_values(std::uint64_t key, std::int64_t count, double bound);
Values normal_values(std::uint64_t key, std::int64_t count, double deviation);

} // namespace bh::host
