// Which of an earlier attempt's results a run may keep.
#pragma once

#include "results/results.hpp"

#include <map>

namespace bh::host {

/// How `stored` differs from the plan's experiment; empty if it does not.
std::string change_since(const ResultsDocument& stored, const RunPlan& run_plan);

/// Release 0.1 wrote it, so it covers neither the data nor all of a model.
bool has_old_fingerprint(const ResultsDocument& stored);

/// The stored records by their place in the plan, with the ids and paths that they have now.
std::map<std::size_t, CellResult> finished_cells(const ResultsDocument& stored,
                                                 const RunPlan& run_plan);

} // namespace bh::host
