#pragma once

#include "report/console.hpp"
#include "results/results.hpp"
#include "scenario/resolve.hpp"

namespace bh::host {

struct SweepOptions {
  std::int32_t gpu_index = 0;
  bool in_process = false;
};

/// Runs the cells group by group, and saves the results after each cell.
void run_sweep(const std::vector<Cell>& cells, const Catalog& catalog, const SweepOptions& options,
               Results& results, Console& console);

} // namespace bh::host
