// How much faster one cell is than another, from their rounds. docs/method.md gives the reasons.
#pragma once

#include <cmath>
#include <vector>

namespace bh::host {

/// One time for each round, in order. NaN marks a round that does not count.
using Rounds = std::vector<double>;

/// The deviation of a cell's time from one process and tuning to the next.
inline constexpr double tuning_spread = 0.003;
/// What the deviation of a ratio gains when its cells did not take turns.
inline constexpr double drift_spread = 0.005;
/// Differences within this are not worth a name.
inline constexpr double verdict_margin = 0.01;

struct Speedup {
  double value = NAN;
  double low = NAN; ///< With `high`, the 95% interval. NaN with fewer than three rounds.
  double high = NAN;
};

/// Rounds with the same index ran side by side.
Speedup paired_speedup(const Rounds& cell, const Rounds& reference);
Speedup unpaired_speedup(const Rounds& cell, const Rounds& reference);

/// "faster", "slower", "same" or "inconclusive".
const char* verdict_of(const Speedup& speedup, double margin = verdict_margin);

/// Whether further rounds of cells that take turns would add little: sampling moves each one's
/// ratio to the first by at most `tolerance`. A cell on its own is judged by its time.
bool is_settled(const std::vector<const Rounds*>& cells, double tolerance);

} // namespace bh::host
