// How much faster one cell is than another, from their rounds. docs/method.md gives the reasons.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <vector>

namespace bh::host {

/// One time for each round, in order. NaN marks a round that does not count.
using Rounds = std::vector<double>;

/// The deviation of a cell's time from one process and tuning to the next.
inline constexpr double tuning_spread = 0.003;
/// The least extra deviation of a ratio whose cells were not interleaved.
inline constexpr double drift_spread = 0.005;
/// Cells that differ by less than this share count as equally fast.
inline constexpr double verdict_margin = 0.01;

/// `none` is for a pair with a cell that is emulated or not verified.
enum class Verdict : std::uint8_t { faster, slower, same, inconclusive, none };
constexpr auto enum_names(Verdict) {
  return std::array{"faster", "slower", "same", "inconclusive", "none"};
}

struct Speedup {
  double value = NAN;
  double low = NAN; ///< With `high`, the 95% interval. NaN with fewer than three rounds.
  double high = NAN;
};

/// For interleaved cells, whose rounds with the same index ran one right after the other.
Speedup paired_speedup(const Rounds& cell, const Rounds& reference);
/// For cells that ran at different times. The interval also covers the spread of their rounds.
Speedup unpaired_speedup(const Rounds& cell, const Rounds& reference);

/// How many times as long a cell may take as its reference merely because it waited longer for a
/// core, given the share of the time that each one waited. Below 1 if it waited less.
double load_factor(double cell_wait, double reference_wait);
/// Widens the interval to hold the ratio that equal loads might have given.
Speedup allow_for_load(Speedup speedup, double cell_wait, double reference_wait);

/// Replaces the value by another estimate of the same ratio, and widens the interval to hold it.
Speedup stated_as(const Speedup& speedup, double value);

Verdict verdict_of(const Speedup& speedup, double margin = verdict_margin);

/// Whether further rounds of interleaved cells would add little: sampling moves each one's
/// ratio to the first by at most `tolerance`. A cell on its own is judged by its time.
bool is_settled(const std::vector<const Rounds*>& cells, double tolerance);

} // namespace bh::host
