#include "step/bulk_vector.hpp"

#include <bench_host/host_memory.hpp>

#include <algorithm>
#include <cstring>

namespace bh::host {

void* allocate_cleared(std::size_t bytes) {
  require_host_memory(bytes);
  void* memory = ::operator new(bytes);
  constexpr std::size_t part = 1 << 20;
#pragma omp parallel for if (bytes > part)
  for (std::size_t at = 0; at < bytes; at += part) {
    std::memset(static_cast<char*>(memory) + at, 0, std::min(part, bytes - at));
  }
  return memory;
}

} // namespace bh::host
