// The charts of a report. Each is empty if no cell has its figures.
#pragma once

#include "report/curves.hpp"
#include "report/history.hpp"
#include "report/html/plot.hpp"
#include "report/html/row_chart.hpp"
#include "report/overview.hpp"

namespace bh::host {

/// For the groups that have several cells.
RowChart speedup_chart(const Overview& overview);
/// Each sample's distance from its cell's median.
RowChart distribution_chart(const Overview& overview);
RowChart phase_chart(const Overview& overview);
RowChart amount_chart(const Overview& overview, const Figure& figure, const std::string& unit);
/// The check that came nearest to its tolerance.
RowChart error_chart(const Overview& overview);

/// Throughput, latency and memory along the set's axis, and the speed-up if its curves have one.
std::vector<Plot> curve_plots(const Overview& overview, const CurveSet& set);
/// For each group, the step's time from run to run, and the memory if that changed.
std::vector<Plot> history_plots(const Overview& overview, const History& history);

/// Loss, accuracy and loss scale, for each group.
std::vector<Plot> training_plots(const Overview& overview);
/// For each group and precision.
std::vector<Plot> roofline_plots(const Overview& overview);

} // namespace bh::host
