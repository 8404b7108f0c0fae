// The tables that the reports share.
#pragma once

#include "report/overview.hpp"
#include "report/table.hpp"

namespace bh::host {

/// Times, throughput, speed-ups, floors and memory. It has a line for a cell that did not run too.
Table speed_table(const Overview& overview);
/// Error, clock, energy and the host's time.
Table cost_table(const Overview& overview);
Table training_table(const Overview& overview);
Table phase_table(const Overview& overview);
/// The one table that best answers what the run asks.
Table main_table(const Overview& overview);

Tone tone_of(Verdict verdict);
/// Its name, but shorter: "unclear" for inconclusive.
std::string verdict_word(Verdict verdict);
/// "1.20 to 1.22", or empty if there is no interval.
std::string interval_text(double low, double high);
/// "out of memory" for "out_of_memory".
std::string status_text(const CellResult& cell);
/// "baseline" for the baseline itself, and empty for a cell without a speed-up.
std::string baseline_verdict(const CellResult& cell);

} // namespace bh::host
