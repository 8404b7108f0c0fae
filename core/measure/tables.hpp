// A recording in the forms that results keep. docs/profiling.md describes them.
#pragma once

#include "base/json_fwd.hpp"
#include "measure/ceilings.hpp"
#include "measure/recording.hpp"

namespace bh::host {

Json to_json(const Ceilings& ceilings);
Ceilings ceilings_from(const Json& json);

/// The tables by kernel, by op and by layer, all per step.
Json profile_tables(const Recording& recording, const CompiledPlan& plan, const Ceilings& ceilings);

/// One row for each name, longest first, and one for the time in which nothing ran. Only that comes
/// from steps `as_timed`, where a kernel's time also holds its waiting for others.
Json kernel_table(const std::vector<Activity>& alone, const std::vector<Activity>& as_timed,
                  int steps);

/// In the Trace Event format, which Perfetto and Chrome open.
Json chrome_trace(const Recording& recording, const CompiledPlan& plan);

} // namespace bh::host
