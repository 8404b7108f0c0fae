#include "results/warnings.hpp"

#include "base/summary.hpp"
#include "results/comparisons.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bh::host {
namespace {

constexpr double most_spread = 0.03;
constexpr double launch_bound_share = 0.9;

void warn_of_throttling(CellResult& cell) {
  const std::vector<RoundReading> rounds = cell.telemetry.value_or(Telemetry()).rounds;
  std::set<std::string> reasons;
  std::size_t count = 0;
  double least_mhz = HUGE_VAL;
  for (const RoundReading& round : rounds) {
    reasons.insert(round.throttled.begin(), round.throttled.end());
    count += round.throttled.empty() ? 0 : 1;
    least_mhz = std::min(least_mhz, round.clock_mhz);
  }
  if (count > 0) {
    warn(cell, "throttled",
         fmt::format("throttled by {} in {} of {} rounds, down to {:.0f} MHz",
                     fmt::join(reasons, " and "), count, rounds.size(), least_mhz));
  }
}

} // namespace

void warn(CellResult& cell, const char* kind, const std::string& text) {
  cell.warnings.push_back({kind, text});
}

void warn_of_figures(CellResult& cell, bool enqueues) {
  const Samples samples = samples_of(cell);
  if (samples.every_one_skips()) {
    warn(cell, "skips", "every sample holds a skipped update, so it gets no speed-up");
  }
  if (cell.is_emulated()) {
    warn(cell, "emulated",
         "emulated (~): rounded to the half type, but not computed in it. The time says nothing "
         "about that type");
  }
  warn_of_throttling(cell);
  if (const double spread = scatter_of(cell); spread > most_spread) {
    warn(cell, "noisy", fmt::format("noisy: its rounds scatter by {:.0f}%", 100 * spread));
  }
  const double enqueue_ms = cell.enqueue_ms.value();
  if (enqueues && enqueue_ms > launch_bound_share * samples.median()) {
    warn(
        cell, "launch_bound",
        fmt::format("launch-bound: the host needs {:.3g} ms to enqueue a step of {:.3g} ms, so the "
                    "device waits for it",
                    enqueue_ms, samples.median()));
  }
}

double scatter_of(const CellResult& cell) {
  const Rounds rounds = samples_of(cell).valid_rounds();
  return rounds.empty() ? 0 : relative_spread(rounds);
}

bool has_warning(const CellResult& cell, const char* kind) {
  return std::ranges::count(cell.warnings, kind, &Warning::kind) != 0;
}

} // namespace bh::host
