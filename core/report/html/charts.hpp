// The charts of a report. Each is empty if no cell has its figures.
#pragma once

#include "report/html/plot.hpp"
#include "report/html/row_chart.hpp"
#include "report/overview.hpp"

namespace bh::host {

RowChart speedup_chart(const Overview& overview);
/// Each sample's distance from its cell's median.
RowChart distribution_chart(const Overview& overview);
RowChart phase_chart(const Overview& overview);
/// In multiples of `unit`.
RowChart amount_chart(const Overview& overview, const Figure& figure, double unit,
                      const std::string& unit_name);
/// The check that came nearest to its tolerance.
RowChart error_chart(const Overview& overview);

/// Loss, accuracy and loss scale, for each group.
std::vector<Plot> training_plots(const Overview& overview);
/// For each group and precision.
std::vector<Plot> roofline_plots(const Overview& overview);

} // namespace bh::host
