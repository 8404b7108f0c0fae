#pragma once

#include "scenario/resolve.hpp"
#include "scenario/scenario.hpp"

namespace bh::host {

struct Expansion {
  std::vector<Cell> cells;
  Names notes;
};

/// Crosses the matrix with the cases, drops what is excluded or contradictory, and merges cells
/// that are equal. The first axis changes slowest, and the cases fastest.
Expansion expand(const Scenario& scenario, Catalog& catalog, Progress* progress = nullptr);

} // namespace bh::host
