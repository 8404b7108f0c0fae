#pragma once

#include "report/overview.hpp"

namespace bh::host {

/// Why cells differ in speed, or do not, as far as the measurements show. At most `most` sentences,
/// the most important first.
Row findings_of(const Overview& overview, std::size_t most);

} // namespace bh::host
