// The tables that the reports share.
#pragma once

#include "report/overview.hpp"
#include "report/table.hpp"

namespace bh::host {

/// Times, speed-ups and verdicts. Only this one has a line for a cell that did not run.
Table speed_table(const Overview& overview);
/// Rates, memory, error, clock, energy and the host's time.
Table cost_table(const Overview& overview);
Table training_table(const Overview& overview);
Table phase_table(const Overview& overview);
/// A column for each backend, and a line for each combination of the other settings.
Table backend_table(const Overview& overview);

/// "1.21x".
std::string times(double ratio);
/// "1.20 to 1.22", or empty if there is no interval.
std::string interval_text(double low, double high);
/// "out of memory" for "out_of_memory".
std::string status_text(const CellResult& cell);
/// "baseline" for the baseline itself, and empty for a cell without a speed-up.
std::string baseline_verdict(const CellResult& cell);

} // namespace bh::host
