#pragma once

#include "report/overview.hpp"
#include "report/table.hpp"

namespace bh::host {

/// Whether standard output is a terminal, and NO_COLOR allows colour.
bool wants_colour();

/// Within `line_width`.
std::string render_table(Table table, bool colour);

/// The tables, then the answer, the findings and the notes.
std::string render_terminal(const Overview& overview, bool colour);

} // namespace bh::host
