// Arithmetic on shapes, and the error by which a node is refused.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace bh::importer {

using Sizes = std::vector<std::int64_t>;
/// Indices of dimensions.
using Dims = std::vector<std::size_t>;

/// Why one node cannot be taken. The text follows the op's name, as in "Conv in 3-D".
struct Refusal : std::runtime_error {
  using runtime_error::runtime_error;
};

void require(bool holds, const std::string& otherwise);

/// The product. Refuses sizes that are negative, or absurd together.
std::int64_t count_of(const Sizes& sizes);
/// An index that may count from the end.
std::size_t place_of(std::int64_t index, std::size_t size);
/// Likewise for several, which must differ.
Dims places_of(const Sizes& indices, std::size_t size);
/// From `first` up to, but without, `end`.
Dims dim_range(std::size_t first, std::size_t end);
Dims without(Dims dims, const Dims& unwanted);
Sizes dense_strides(const Sizes& sizes);
/// By NumPy's rule.
Sizes broadcast_sizes(Sizes a, Sizes b);
/// As in "[3, 224, 224]".
std::string list_text(const Sizes& sizes);

template <class T> std::vector<T> followed_by(std::vector<T> head, const std::vector<T>& tail) {
  head.insert(head.end(), tail.begin(), tail.end());
  return head;
}

template <class T> std::vector<T> picked(const std::vector<T>& all, const Dims& dims) {
  std::vector<T> some;
  some.reserve(dims.size());
  for (const std::size_t dim : dims) {
    some.push_back(all.at(dim));
  }
  return some;
}

} // namespace bh::importer
