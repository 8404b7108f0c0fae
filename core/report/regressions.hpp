#pragma once

#include "results/document.hpp"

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

/// Compares each cell of `older` with the one of `newer` that has its id. A cell has regressed if
/// it no longer works, or if its time's whole interval exceeds the old time by the threshold.
Regressions find_regressions(const ResultsDocument& older, const ResultsDocument& newer,
                             const Gate& gate, bool colour);

} // namespace bh::host
