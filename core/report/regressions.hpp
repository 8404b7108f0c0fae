#pragma once

#include "report/table.hpp"
#include "results/document.hpp"

namespace bh::host {

/// What a comparison of two runs must show to pass.
struct Gate {
  double threshold = 0.05;    ///< The slowdown that is a regression.
  bool allow_missing = false; ///< Cells may be missing or not judged, as long as one is judged.
  bool strict = false;        ///< No cell's interval may reach past the threshold.
};

/// What became of one cell. Changes are in time, so 0.1 is 10% slower.
struct CellChange {
  std::string id;
  std::string
      outcome; ///< As in the table, in lower case and with underscores; or "missing", "new".
  std::optional<double> old_ms = {}, new_ms = {}, change = {}, change_low = {}, change_high = {};
  std::string reason = {}; ///< Why it is broken or not judged.
  BH_FIELDS(id, outcome, old_ms, new_ms, nullable(change), nullable(change_low),
            nullable(change_high), omit_empty(reason))
};

/// Its fields are what `compare` prints as JSON.
struct Regressions {
  bool fails = false;
  double threshold = 0;
  std::string summary;
  Row notes;
  std::vector<CellChange> cells;
  Table table;
  BH_FIELDS(fails, threshold, summary, notes, cells)

  /// For a terminal.
  std::string text(bool colour = false) const;
  std::string markdown() const;
};

/// Compares each cell of `older` with the one of `newer` that has its id. A cell has regressed if
/// it no longer works, or if its time's whole interval exceeds the old time by the threshold.
Regressions find_regressions(const ResultsDocument& older, const ResultsDocument& newer,
                             const Gate& gate);

} // namespace bh::host
