#pragma once

#include "results/json_fwd.hpp"

#include <string>

namespace bh::host {

struct Regressions {
  std::string text; ///< For a terminal.
  bool found = false;
};

/// Holds each cell of `newer` against the one of `older` with its id. A cell has regressed if it
/// no longer works, or if the whole interval of its time lies over `threshold` above the old one.
Regressions find_regressions(const Json& older, const Json& newer, double threshold, bool colour);

} // namespace bh::host
