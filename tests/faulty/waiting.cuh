#pragma once

#include <cstdint>

namespace bh {

__device__ inline std::uint64_t now_ns() {
  std::uint64_t time = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

__device__ inline void wait_ns(std::uint64_t ns) {
  for (const std::uint64_t start = now_ns(); now_ns() - start < ns;) {
  }
}

} // namespace bh
