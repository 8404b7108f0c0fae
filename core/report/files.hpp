#pragma once

#include "report/overview.hpp"

#include <filesystem>

namespace bh::host {

/// Writes report.html, report.md, results.csv and chart.svg, and gbench.json if that is wanted.
void write_reports(const Overview& overview, const std::filesystem::path& folder,
                   bool gbench = false);

} // namespace bh::host
