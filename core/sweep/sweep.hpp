#pragma once

#include "results/results.hpp"
#include "scenario/resolve.hpp"

namespace bh::host {

struct SweepOptions {
  std::vector<std::int32_t> gpus{0};
  bool in_process = false;
  Names launcher = {};    ///< Starts the ranks of a cell.
  bool exclusive = false; ///< Only one process at a time may open a GPU.
  bool quiet = false;
};

/// Every `count`-th group, from that of `index` on. Cells that are compared stay together.
std::vector<Cell> shard_of(const std::vector<Cell>& cells, std::size_t index, std::size_t count);

/// Runs the cells that `results` lacks, group by group, and adds each as it ends. Each GPU takes
/// the next group when it is free. May throw Interrupted.
void run_sweep(const std::vector<Cell>& cells, const Catalog& catalog, const SweepOptions& options,
               Results& results);

} // namespace bh::host
