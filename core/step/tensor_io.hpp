// Tensors to and from a device, as dense channels-last arrays of doubles.
#pragma once

#include "step/bulk_vector.hpp"

#include <bench_host/device.hpp>
#include <bench_host/graph.hpp>

namespace bh::host {

using Values = BulkVector<double>;

/// A tensor where its owner keeps it.
struct TensorRef {
  bh_view view{};
  const Device* device = nullptr; ///< Null for host memory.
  double gain = 1;                ///< Its values are this many times those stored.
};

bh_view dense_view(const Shape& shape, bh_dtype dtype, void* data);
Shape shape_of(const bh_view& view);
/// From its first element to the end of its last.
std::uint64_t bytes_spanned(const bh_view& view);
Values download(const TensorRef& placed);

/// Rounds to the tensor's type, and zeroes its padding.
void upload(const Device& device, const Tensor& tensor, void* memory, const Values& values);
Values download(const Device& device, const Tensor& tensor, const void* memory);

/// Uniform in [-bound, bound): `count` values of the stream `key`, from the one at `first`.
Values random_values(std::uint64_t key, std::int64_t count, double bound, std::int64_t first = 0);
Values normal_values(std::uint64_t key, std::int64_t count, double deviation,
                     std::int64_t first = 0);

/// Gives `count` of a variable's values, from the one at `first`. In pieces, they stay in cache,
/// and a large model does not have to be paged in as doubles.
using ValueSource =
    std::function<Values(std::size_t variable, std::int64_t first, std::int64_t count)>;

} // namespace bh::host
