#pragma once

#include "report/overview.hpp"

namespace bh::host {

/// Why cells differ, or fail to, as far as the measurements tell. At most `most` sentences, the
/// most telling first.
Row findings_of(const Overview& overview, std::size_t most);

} // namespace bh::host
