// Which cells of a results file are compared, and with what outcome.
#pragma once

#include "measure/samples.hpp"
#include "results/document.hpp"

namespace bh::host {

/// Cells that agree on these settings do the same work, and form a group.
inline constexpr std::array group_settings{"model", "batch",      "task", "input", "classes",
                                           "loss",  "input_grad", "op",   "cache"};

/// Equal for the cells of one group.
std::string group_key(const CellResult& cell);
/// Equal for cells that differ in nothing but their backend, or their precision.
std::string apart_from_backend(const CellResult& cell);
std::string apart_from_precision(const CellResult& cell);

Samples samples_of(const CellResult& cell);
double ranks_of(const CellResult& cell);
double images_per_step(const CellResult& cell);
/// The share of its median round in which it waited for a core. 0 where that does not slow a step:
/// on a GPU, unless it is launch-bound.
double cpu_wait_of(const CellResult& cell);

/// A cell that is wrong, or that did less work than the others, gets no speed-up.
bool is_comparable(const CellResult& cell);

struct Comparison : Speedup {
  bool paired = false;
  Verdict verdict = Verdict::none;
};

/// By images per second: the ratio of the medians that reports show, with an interval from the
/// rounds. Both cells must be comparable.
Comparison compare_cells(const CellResult& cell, const CellResult& reference);

/// Sets `baseline`, `speedup` and `versus` on the comparable cells, and clears them on the others.
void add_comparisons(std::vector<CellResult>& cells);
void clear_comparisons(CellResult& cell);

} // namespace bh::host
