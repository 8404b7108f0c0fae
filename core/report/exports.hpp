// The results for other programs.
#pragma once

#include "report/overview.hpp"

namespace bh::host {

/// RFC 4180, with a line for each cell.
std::string render_csv(const Overview& overview);

/// Google Benchmark's JSON, with a repetition for each round.
std::string render_gbench(const Overview& overview);

} // namespace bh::host
