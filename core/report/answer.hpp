// What the results say, in sentences.
#pragma once

#include "report/overview.hpp"

namespace bh::host {

/// Which cells are the fastest, or how they changed over time, and whether they are verified.
Row answer_of(const Overview& overview);

/// Why cells differ in speed, or do not, as far as the measurements show. At most `most` sentences,
/// the most important first.
Row findings_of(const Overview& overview, std::size_t most);

/// Why cells did not run, their warnings, and what the marks in the tables mean. A summary
/// leaves out what concerns figures that it does not show.
Row notes_of(const Overview& overview, Detail detail = Detail::whole);

} // namespace bh::host
