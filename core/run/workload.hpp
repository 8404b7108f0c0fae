// The mathematics of a cell: all that decides its numbers, apart from the optimizer.
#pragma once

#include "data/dataset.hpp"
#include "scenario/resolve.hpp"

namespace bh::host {

struct Workload {
  Model model;
  Shape input; ///< Of a full training batch.
  std::int64_t classes = 0;
  AmpPolicy amp = {};
  std::uint32_t compile_flags = 0;
  std::int64_t accumulate_steps = 1;
  std::uint64_t seed = 0;
  bool augment = false;

  /// With its loss, its types and, for training, its backward nodes.
  Network network(std::int64_t batch, bool training) const;
};

/// `settings` must be resolved.
Workload workload_of(const Settings& settings);
Dataset load_dataset(const Cell& cell);

} // namespace bh::host
