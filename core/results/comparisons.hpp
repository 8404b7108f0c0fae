// Which cells of a results file are compared, and how they come out.
#pragma once

#include "base/json_fwd.hpp"
#include "measure/samples.hpp"

#include <array>
#include <string>

namespace bh::host {

/// Cells that agree on these settings do the same work, and form a group.
inline constexpr std::array group_settings{"model",   "batch", "task",      "input",
                                           "classes", "loss",  "input_grad"};

/// Text that is equal for equal values, whatever the order of their keys.
std::string canonical_text(const Json& value);

/// `settings` in the form that results keep.
std::string group_key(const Json& settings);
/// The same for cells that differ in nothing else.
std::string apart_from_backend(const Json& cell);
std::string apart_from_precision(const Json& cell);

Samples samples_of(const Json& cell);
double images_per_step(const Json& cell);
/// The share of its median round in which it waited for a core. 0 where that does not slow a step:
/// on a GPU, unless it is launch-bound.
double cpu_wait_of(const Json& cell);

/// A cell that is wrong, or that did less work than the others, earns no speed-up.
bool is_comparable(const Json& cell);

struct Comparison : Speedup {
  bool paired = false;
  /// As verdict_of gives it, or "none" if either cell is emulated or not verified.
  std::string verdict;
};

/// By images per second: the ratio of the medians that reports show, with an interval from the
/// rounds. Both cells must be comparable.
Comparison compare_cells(const Json& cell, const Json& reference);

/// Sets `baseline`, `speedup` and `versus` on the cells that have earned them, and on no others.
void add_comparisons(Json& cells);

} // namespace bh::host
