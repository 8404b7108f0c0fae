#include "results/warnings.hpp"

#include "base/json.hpp"
#include "base/summary.hpp"
#include "results/comparisons.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bh::host {
namespace {

constexpr double most_spread = 0.03;
constexpr double launch_bound_share = 0.9;

void warn_of_throttling(Json& record) {
  const Json rounds = record.value("/telemetry/rounds"_json_pointer, Json::array());
  std::set<std::string> reasons;
  std::size_t count = 0;
  double least_mhz = HUGE_VAL;
  for (const Json& round : rounds) {
    reasons.insert(round["throttled"].begin(), round["throttled"].end());
    count += round["throttled"].empty() ? 0 : 1;
    least_mhz = std::min(least_mhz, round["clock_mhz"].get<double>());
  }
  if (count > 0) {
    warn(record, "throttled",
         fmt::format("throttled by {} in {} of {} rounds, down to {:.0f} MHz",
                     fmt::join(reasons, " and "), count, rounds.size(), least_mhz));
  }
}

} // namespace

void warn(Json& record, const char* kind, const std::string& text) {
  record["warnings"].push_back({{"kind", kind}, {"text", text}});
}

void warn_of_figures(Json& record, bool enqueues) {
  const Samples samples = samples_of(record);
  if (samples.every_one_skips()) {
    warn(record, "skips", "every sample holds a skipped update, so it gets no speed-up");
  }
  if (record["emulated"] == true) {
    warn(record, "emulated",
         "emulated (~): rounded to the half type, but not computed in it. The time says nothing "
         "about that type");
  }
  warn_of_throttling(record);
  Rounds rounds = samples.rounds();
  std::erase_if(rounds, [](double ms) { return std::isnan(ms); });
  if (const double spread = relative_spread(rounds); spread > most_spread) {
    warn(record, "noisy", fmt::format("noisy: its rounds scatter by {:.0f}%", 100 * spread));
  }
  const double enqueue_ms = record["enqueue_ms"];
  if (enqueues && enqueue_ms > launch_bound_share * samples.median()) {
    warn(
        record, "launch_bound",
        fmt::format("launch-bound: the host needs {:.3g} ms to enqueue a step of {:.3g} ms, so the "
                    "device waits for it",
                    enqueue_ms, samples.median()));
  }
}

bool has_warning(const Json& record, const char* kind) {
  const Json& warnings = record["warnings"];
  return std::any_of(warnings.begin(), warnings.end(),
                     [&](const Json& warning) { return warning["kind"] == kind; });
}

} // namespace bh::host
