#pragma once

#include "results/json_fwd.hpp"

#include <string>

namespace bh::host {

/// The side-by-side table of a results.json document, with the notes that belong under it.
std::string render_table(const Json& results);

} // namespace bh::host
