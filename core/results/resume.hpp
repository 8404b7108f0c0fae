// Which of an earlier attempt's results a run may keep.
#pragma once

#include "results/results.hpp"

#include <map>

namespace bh::host {

/// Why `stored` is of another experiment than the plan's, or empty.
std::string change_since(const Json& stored, const RunPlan& run_plan);

/// Release 0.1 wrote it, so it covers neither the data nor all of a model.
bool has_old_fingerprint(const Json& stored);

/// The stored records by their place in the plan, with the ids and paths that they have now.
std::map<std::size_t, Json> finished_cells(const Json& stored, const RunPlan& run_plan);

} // namespace bh::host
