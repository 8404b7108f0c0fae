// What a run can tell of half precision on a machine that only emulates it.
#pragma once

#include "report/overview.hpp"

namespace bh::host {

/// How many of their first steps all the cells of the group have a loss for. Those steps ran on the
/// same batches. 0 if they are too few to show a trend, or if the cells went on to whole epochs.
std::size_t shared_steps(const CellGroup& group);

/// Whether some pair of cells has a ratio that no emulation spoils.
bool has_real_speedup(const Overview& overview);

/// Memory, error and convergence at each level, and what to run instead for a comparison of times.
/// Empty unless a cell is emulated.
Row emulation_sentences(const Overview& overview);

} // namespace bh::host
