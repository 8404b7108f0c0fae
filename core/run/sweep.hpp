#pragma once

#include "report/console.hpp"
#include "results/results.hpp"
#include "scenario/resolve.hpp"

namespace bh::host {

struct SweepOptions {
  std::int32_t gpu_index = 0;
  bool in_process = false;
};

/// Every `count`-th group, from that of `index` on. Cells that are compared stay together.
std::vector<Cell> shard_of(const std::vector<Cell>& cells, std::size_t index, std::size_t count);

/// Runs the cells that `results` lacks, group by group, and adds each as it ends. May throw
/// Interrupted.
void run_sweep(const std::vector<Cell>& cells, const Catalog& catalog, const SweepOptions& options,
               Results& results, Console& console);

} // namespace bh::host
