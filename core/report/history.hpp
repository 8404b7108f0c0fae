// The same cells, measured in several runs over time.
#pragma once

#include "report/overview.hpp"

namespace bh::host {

/// One cell on one device.
struct Track {
  std::string name;
  std::string name_in_group;
  Cells cells; ///< For each run; null where that lacks it.

  const CellResult& latest() const;
  /// Those that have a speed, from the oldest on.
  Cells timed() const;
};

struct History {
  std::vector<const JoinedRun*> runs; ///< From the oldest on.
  std::vector<Track> tracks;

  bool empty() const { return tracks.empty(); }
  /// Each track's.
  Cells latest() const;
};

/// Empty unless at least half of the cells were measured again on the same device.
History history_of(const Overview& overview);

/// The results with only each track's latest cell.
ResultsDocument latest_results(const Overview& overview, const History& history);

/// A track whose latest cell is clearly slower than its first or its fastest, or faster than its
/// first.
struct Change {
  const Track* track;
  const CellResult* before;
  double speedup;
};

/// Slowdowns come first, and the largest of each kind.
std::vector<Change> changes_in(const History& history);

Row history_sentences(const Overview& overview, const History& history);
/// A line for each track.
Table history_table(const Overview& overview, const History& history);

} // namespace bh::host
