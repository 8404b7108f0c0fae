// What the results say, in sentences.
#pragma once

#include "report/overview.hpp"

namespace bh::host {

/// Whether the cells are verified, which backend is faster, and the fastest cell of each group.
Row answer_of(const Overview& overview);

/// Why cells differ in speed, or do not, as far as the measurements show. At most `most` sentences,
/// the most important first.
Row findings_of(const Overview& overview, std::size_t most);

/// Why cells did not run, their warnings, and what the marks in the tables mean.
Row notes_of(const Overview& overview);

} // namespace bh::host
