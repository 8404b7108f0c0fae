// A recording in the forms that results keep. docs/profiling.md describes them.
#pragma once

#include "measure/profile.hpp"
#include "measure/recording.hpp"

namespace bh::host {

/// The tables by kernel, by op and by layer, all per step.
Profile profile_tables(const Recording& recording, const CompiledPlan& plan,
                       const Ceilings& ceilings);

/// One row for each name, longest first, and one for idle time. Only the idle time comes from the
/// steps `as_timed`, because a kernel's time there includes waiting for other kernels.
std::vector<KernelRow> kernel_table(const std::vector<Activity>& alone,
                                    const std::vector<Activity>& as_timed, int steps);

/// In the Trace Event format, which Perfetto and Chrome open.
std::string chrome_trace(const Recording& recording, const CompiledPlan& plan);

} // namespace bh::host
