// How much faster one cell is than another, from their rounds. docs/method.md gives the reasons.
#pragma once

#include <cmath>
#include <vector>

namespace bh::host {

/// One time for each round, in order. NaN marks a round that does not count.
using Rounds = std::vector<double>;

/// The deviation of a cell's time from one process and tuning to the next.
inline constexpr double tuning_spread = 0.003;
/// What the deviation of a ratio gains, at least, when its cells did not take turns.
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
/// They ran at different times, so the interval also spans the levels that each one's rounds reach.
Speedup unpaired_speedup(const Rounds& cell, const Rounds& reference);

/// How many times as long a cell may take as its reference merely because it waited longer for a
/// core, given the share of the time that each one waited. Below 1 if it waited less.
double load_factor(double cell_wait, double reference_wait);
/// Widens the interval to hold the ratio that equal loads might have given.
Speedup allow_for_load(Speedup speedup, double cell_wait, double reference_wait);

/// With another estimate of the same ratio as its value. The interval grows to hold it.
Speedup stated_as(const Speedup& speedup, double value);

/// "faster", "slower", "same" or "inconclusive".
const char* verdict_of(const Speedup& speedup, double margin = verdict_margin);

/// Whether further rounds of cells that take turns would add little: sampling moves each one's
/// ratio to the first by at most `tolerance`. A cell on its own is judged by its time.
bool is_settled(const std::vector<const Rounds*>& cells, double tolerance);

} // namespace bh::host
