// A device's count of the memory that it has handed out.
#pragma once

#include <bench_host/abi.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace bh {

class MemoryTracker {
public:
  void add(void* memory, uint64_t bytes) {
    sizes_[memory] = bytes;
    use_.allocated += bytes;
    use_.peak = std::max(use_.peak, use_.allocated);
  }

  void remove(void* memory) {
    if (const auto entry = sizes_.extract(memory)) {
      use_.allocated -= entry.mapped();
    }
  }

  bh_memory_use take() { return std::exchange(use_, {use_.allocated, use_.allocated}); }

private:
  std::unordered_map<void*, uint64_t> sizes_;
  bh_memory_use use_{};
};

} // namespace bh
