// Results that no run made, with times that a test chooses.
#pragma once

#include "base/summary.hpp"
#include "results/cell_record.hpp"
#include "results/comparisons.hpp"
#include "support/support.hpp"

namespace bh::host::test {

inline void set_time(CellResult& cell, double ms) {
  cell.step_ms = {ms, ms, ms, std::vector(12, ms), {}, std::vector<std::size_t>(4, 3), 24};
  cell.images_per_second = 1000 * static_cast<double>(cell.batch) / ms;
}

/// One sample for each round.
inline void set_rounds(CellResult& cell, const std::vector<double>& rounds) {
  set_time(cell, median(rounds));
  cell.step_ms->samples = rounds;
  cell.step_ms->samples_per_round.assign(rounds.size(), 1);
}

inline void set_option(CellResult& cell, const std::string& setting, const std::string& option,
                       const std::string& text) {
  std::ranges::find(cell.settings.items, setting, &Value::key)->set(to_value(text, option));
}

/// `axes` are added to a scenario. Its cells were interleaved, and each is verified.
inline ResultsDocument made_up(const std::string& axes, const std::vector<double>& times) {
  ResultsDocument results;
  results.complete = true;
  results.environment.started = "2030-01-01T00:00:00Z";
  results.environment.command = {"bench-host", "test.yaml"};
  results.scenario.set(to_value<std::string>("test", "name"));
  for (const Cell& cell :
       expand_text("{model: resnet18_cifar, backend: reference, batch: 4, " + axes + "}").cells) {
    CellResult& result = results.cells.emplace_back(describe_cell(cell));
    result.status = CellStatus::ok;
    result.verified = true;
    result.verification.emplace().oracle = "an oracle";
    result.lineup = "first";
    result.device = {{"name", "a card"}};
    set_time(result, times.at(results.cells.size() - 1));
  }
  add_comparisons(results.cells);
  return results;
}

/// Backends "a" and "b", at O0 and O1.
inline ResultsDocument two_by_two(const std::vector<double>& times) {
  return made_up("matrix: {backend: [{name: reference, label: a}, {name: reference, label: b}], "
                 "amp: [O0, O1]}",
                 times);
}

} // namespace bh::host::test
