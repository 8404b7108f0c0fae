// A batch as the oracle gets it, drawn on the host by the rules that every device follows.
#pragma once

#include "step/workload.hpp"
#include "verify/oracle.hpp"

namespace bh::host {

struct Batch {
  std::int64_t size;
  std::uint64_t position; ///< Of its first sample.
  /// In fp32, one for each view. Like the labels, only if the data set has images.
  std::vector<Array> images = {};
  Array labels = {};
  std::vector<Array> columns = {};

  /// All that it fills of the network's tensors. That may be one without its loss.
  Arrays tensors_of(const Network& network) const;
};

/// The samples that a device must draw from `position` on.
Batch draw_batch(Oracle& oracle, const Workload& workload, const Dataset& data, Mode mode,
                 std::int64_t size, std::uint64_t position);

} // namespace bh::host
