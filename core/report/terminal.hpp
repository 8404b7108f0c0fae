#pragma once

#include "report/overview.hpp"
#include "report/table.hpp"

namespace bh::host {

/// Whether standard output is a terminal, and NO_COLOR allows colour.
bool wants_colour();

/// Within `line_width`.
std::string render_table(Table table, bool colour);

/// One table, the answer and the notes, after any profile that was asked for. `details` gives every
/// table instead, and the findings too.
std::string render_terminal(const Overview& overview, bool colour, bool details = false);

} // namespace bh::host
