#include "importers/onnx/tensors/sizes.hpp"

#include <algorithm>
#include <numeric>

namespace bh::importer {

void require(bool holds, const std::string& otherwise) {
  if (!holds) {
    throw Refusal(otherwise);
  }
}

std::int64_t count_of(const Sizes& sizes) {
  double count = 1;
  double bound = 1; // An empty tensor's other sizes are multiplied too, for its strides.
  for (const std::int64_t size : sizes) {
    count *= static_cast<double>(size);
    bound *= std::max(static_cast<double>(size), 1.0);
    require(size >= 0 && bound <= 0x1p50, "with a size that is out of range");
  }
  return static_cast<std::int64_t>(count);
}

std::size_t place_of(std::int64_t index, std::size_t size) {
  const auto count = static_cast<std::int64_t>(size);
  if (index < -count || index >= count) {
    throw Refusal("with an axis or an index that is out of range");
  }
  return index < 0 ? index + count : index;
}

Dims places_of(const Sizes& indices, std::size_t size) {
  Dims places;
  for (const std::int64_t index : indices) {
    require(std::ranges::count(places, place_of(index, size)) == 0, "that names an axis twice");
    places.push_back(place_of(index, size));
  }
  return places;
}

Dims dim_range(std::size_t first, std::size_t end) {
  Dims dims(end > first ? end - first : 0);
  std::iota(dims.begin(), dims.end(), first);
  return dims;
}

Dims without(Dims dims, const Dims& unwanted) {
  std::erase_if(dims, [&](std::size_t dim) { return std::ranges::count(unwanted, dim) != 0; });
  return dims;
}

Sizes dense_strides(const Sizes& sizes) {
  Sizes strides(sizes.size(), 1);
  for (std::size_t i = sizes.size(); i-- > 1;) {
    strides[i - 1] = strides[i] * sizes[i];
  }
  return strides;
}

Sizes broadcast_sizes(Sizes a, Sizes b) {
  const std::size_t rank = std::max(a.size(), b.size());
  a.insert(a.begin(), rank - a.size(), 1);
  b.insert(b.begin(), rank - b.size(), 1);
  for (std::size_t i = 0; i < rank; ++i) {
    require(a[i] == b[i] || a[i] == 1 || b[i] == 1, "of shapes that do not fit each other");
    a[i] = a[i] == 1 ? b[i] : a[i];
  }
  count_of(a);
  return a;
}

std::string list_text(const Sizes& sizes) {
  std::string text;
  for (const std::int64_t size : sizes) {
    text += (text.empty() ? "" : ", ") + std::to_string(size);
  }
  return "[" + text + "]";
}

} // namespace bh::importer
