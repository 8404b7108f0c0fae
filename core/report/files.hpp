// The reports that are files.
#pragma once

#include "report/overview.hpp"

#include <filesystem>

namespace bh::host {

/// report.html, which needs no other file.
std::string render_html(const Overview& overview);
/// chart.svg: the history, the curves or the speed-ups, for a README or a slide.
std::string render_chart(const Overview& overview);
/// report.md, in GitHub's dialect.
std::string render_markdown(const Overview& overview);
/// results.csv: RFC 4180, with a line for each cell.
std::string render_csv(const Overview& overview);
/// gbench.json: Google Benchmark's format, with a repetition for each round.
std::string render_gbench(const Overview& overview);

/// Writes all of those, but gbench.json only if that is wanted.
void write_reports(const Overview& overview, const std::filesystem::path& folder,
                   bool gbench = false);

} // namespace bh::host
