#pragma once

#include "step/trainer.hpp"

namespace bh::host {

/// Milliseconds per step, by Phase.
using PhaseTimes = std::array<double, phase_names.size()>;

/// Runs further steps, with a device event between each phase and the next, and as a replayed graph
/// if the timed ones were. `step_ms` decides how many it can afford.
PhaseTimes time_phases(Trainer& trainer, double step_ms);

/// Milliseconds to average all the gradients over the ranks, with nothing else going on.
double time_all_reduce(Trainer& trainer);

} // namespace bh::host
