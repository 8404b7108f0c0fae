// Reading descriptors that the other side of the interface may have compiled at another size.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <vector>

namespace bh {

/// Copies a descriptor. Fields that its writer did not know come out as zero.
template <class Descriptor> Descriptor read_descriptor(const Descriptor* source) {
  Descriptor copy{};
  std::memcpy(&copy, source, std::min<std::size_t>(source->size, sizeof copy));
  copy.size = sizeof copy;
  return copy;
}

template <class Descriptor>
std::vector<Descriptor> read_descriptors(const Descriptor* first, std::size_t count) {
  std::vector<Descriptor> copies;
  copies.reserve(count);
  for (std::size_t i = 0; i < count; ++i) {
    const char* bytes = reinterpret_cast<const char*>(first) + i * first->size;
    copies.push_back(read_descriptor(reinterpret_cast<const Descriptor*>(bytes)));
  }
  return copies;
}

} // namespace bh
