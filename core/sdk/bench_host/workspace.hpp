// Placing a plan's buffers in one workspace, so that those never live together share memory.
#pragma once

#include <bench_host/numeric.hpp>

#include <algorithm>
#include <limits>
#include <numeric>
#include <vector>

namespace bh {

inline constexpr std::int64_t buffer_alignment = 256;

inline std::uint64_t aligned(std::uint64_t bytes) {
  return round_up(static_cast<std::int64_t>(bytes), buffer_alignment);
}

/// A buffer and the launches, both inclusive, between which it holds something.
struct Lifetime {
  std::uint64_t bytes = 0;
  std::size_t first = std::numeric_limits<std::size_t>::max();
  std::size_t last = 0;

  void use_at(std::size_t launch) {
    first = std::min(first, launch);
    last = std::max(last, launch);
  }

  bool overlaps(const Lifetime& other) const { return first <= other.last && other.first <= last; }
};

struct Placement {
  std::vector<std::uint64_t> offsets;
  std::uint64_t bytes = 0;
};

/// A buffer whose place is settled.
struct Fixture {
  Lifetime life;
  std::uint64_t offset = 0;
};

/// Largest first, each in the lowest gap that is free for its whole life. `placed` is by offset.
inline Placement place_buffers(const std::vector<Lifetime>& buffers,
                               std::vector<Fixture> placed = {}) {
  std::vector<std::size_t> order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater<>(),
                    [&](auto i) { return std::pair(buffers[i].bytes, i); });

  Placement placement{std::vector<std::uint64_t>(buffers.size(), 0), 0};
  for (const std::size_t index : order) {
    const Lifetime& next = buffers[index];
    if (next.bytes == 0 || next.first > next.last) {
      continue;
    }
    std::uint64_t offset = 0;
    for (const Fixture& other : placed) {
      if (offset + aligned(next.bytes) <= other.offset) {
        break;
      }
      if (next.overlaps(other.life)) {
        offset = std::max(offset, other.offset + aligned(other.life.bytes));
      }
    }
    placement.offsets[index] = offset;
    placement.bytes = std::max(placement.bytes, offset + aligned(next.bytes));
    placed.insert(std::ranges::upper_bound(placed, offset, {}, &Fixture::offset), {next, offset});
  }
  return placement;
}

} // namespace bh
