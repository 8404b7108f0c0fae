#pragma once

#include "base/json_fwd.hpp"

#include <string>

namespace bh::host {

/// What a comparison of two runs must show to pass.
struct Gate {
  double threshold = 0.05;    ///< The slowdown that is a regression.
  bool allow_missing = false; ///< Cells may be missing or not judged, as long as one is judged.
  bool strict = false;        ///< No cell's interval may reach past the threshold.
};

struct Regressions {
  std::string text; ///< For a terminal.
  bool fails = false;
};

/// Holds each cell of `older` against the one of `newer` with its id. A cell has regressed if it
/// no longer works, or if the whole interval of its time lies over the threshold above the old one.
Regressions find_regressions(const Json& older, const Json& newer, const Gate& gate, bool colour);

} // namespace bh::host
