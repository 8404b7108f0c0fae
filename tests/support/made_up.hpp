// Results that no run made, with times that a test chooses.
#pragma once

#include "base/json.hpp"
#include "base/summary.hpp"
#include "results/cell_record.hpp"
#include "results/comparisons.hpp"
#include "support/support.hpp"

namespace bh::host::test {

inline void set_time(Json& cell, double ms) {
  cell["step_ms"] = {{"median", ms},
                     {"min", ms},
                     {"max", ms},
                     {"samples", std::vector(12, ms)},
                     {"samples_per_round", std::vector(4, 3)},
                     {"steps", 24}};
  cell["images_per_second"] = 1000 * cell["batch"].get<double>() / ms;
}

/// One sample for each round.
inline void set_rounds(Json& cell, const std::vector<double>& rounds) {
  set_time(cell, median(rounds));
  cell["step_ms"].update(
      {{"samples", rounds}, {"samples_per_round", std::vector(rounds.size(), 1)}});
}

/// `axes` are added to a scenario. Its cells took turns, and each is verified.
inline Json made_up(const std::string& axes, const std::vector<double>& times) {
  Json results{{"format", 1},
               {"complete", true},
               {"environment",
                {{"started", "2030-01-01T00:00:00Z"}, {"command", {"bench-host", "test.yaml"}}}},
               {"scenario", {{"name", "test"}}},
               {"notes", Json::array()},
               {"cells", Json::array()}};
  for (const Cell& cell :
       expand_text("{model: resnet18_cifar, backend: reference, batch: 4, " + axes + "}").cells) {
    Json record = describe_cell(cell);
    record.update({{"status", "ok"},
                   {"verified", true},
                   {"verification", {{"oracle", "an oracle"}}},
                   {"lineup", "first"},
                   {"device", {{"name", "a card"}}}});
    set_time(record, times.at(results["cells"].size()));
    results["cells"].push_back(record);
  }
  add_comparisons(results["cells"]);
  return results;
}

/// Backends "a" and "b", at O0 and O1.
inline Json two_by_two(const std::vector<double>& times) {
  return made_up("matrix: {backend: [{name: reference, label: a}, {name: reference, label: b}], "
                 "amp: [O0, O1]}",
                 times);
}

} // namespace bh::host::test
