#pragma once

#include "data/dataset.hpp"

#include <bench_host/device.hpp>

namespace bh::host {

/// Samples in a device's memory: a whole split, or one batch of a streamed one.
struct DeviceSplit {
  DeviceSplit() = default;
  /// Makes room for so many of the split's samples.
  DeviceSplit(const Device& device, const Split& split, std::int64_t samples);

  /// Copies all of the split, which it must have room for.
  void fill(const Device& device, const Split& split) const;

  const std::uint8_t* images() const { return static_cast<const std::uint8_t*>(arrays[0].get()); }
  const std::int32_t* labels() const { return static_cast<const std::int32_t*>(arrays[1].get()); }

  std::int64_t count = 0;
  std::uint64_t bytes = 0;
  std::vector<Buffer> arrays; ///< As arrays_of gives them. An empty one has no memory.
  std::vector<bh_view> columns;
};

/// Its images, its labels and then its columns.
std::vector<SharedBytes> arrays_of(const Split& split);

} // namespace bh::host
