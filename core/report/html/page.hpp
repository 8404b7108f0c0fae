#pragma once

#include "report/overview.hpp"

namespace bh::host {

/// report.html, which needs no other file.
std::string render_html(const Overview& overview);

/// chart.svg: the speed-ups, for a README or a slide.
std::string render_chart(const Overview& overview);

} // namespace bh::host
