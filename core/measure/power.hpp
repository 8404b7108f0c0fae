#pragma once

#include "loader/open_monitor.hpp"
#include "step/stepper.hpp"

namespace bh::host {

/// Watts while steps of about `step_ms` run for `seconds`, or 0 if the monitor does not tell.
/// An energy counter moves only every 0.1 s or so, which is too seldom to split it among rounds.
double sustained_watts(Stepper& stepper, const OpenMonitor& monitor, double step_ms,
                       double seconds);

} // namespace bh::host
