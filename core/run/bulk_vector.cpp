#include "run/bulk_vector.hpp"

#include <algorithm>
#include <cstring>

namespace bh::host {

void clear_in_parallel(void* memory, std::size_t bytes) {
  constexpr std::size_t part = 1 << 20;
#pragma omp parallel for if (bytes > part)
  for (std::size_t at = 0; at < bytes; at += part) {
    std::memset(static_cast<char*>(memory) + at, 0, std::min(part, bytes - at));
  }
}

} // namespace bh::host
