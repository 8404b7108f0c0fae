#include "report/regressions.hpp"

#include "input/value.hpp"
#include "report/provenance.hpp"
#include "report/sheets.hpp"
#include "report/terminal.hpp"
#include "results/comparisons.hpp"
#include "results/json.hpp"
#include "scenario/settings.hpp"

#include <fmt/format.h>

namespace bh::host {
namespace {

std::map<std::string, const Json*> by_id(const Json& results) {
  std::map<std::string, const Json*> cells;
  for (const Json& cell : results["cells"]) {
    if (!cells.emplace(cell["id"], &cell).second) {
      throw InputError(fmt::format("one side has several runs of the cell {}. Compare the files "
                                   "that it was joined from.",
                                   text_at(cell, "/id")));
    }
  }
  return cells;
}

std::string change_text(double speedup) { return fmt::format("{:+.1f}%", 100 / speedup - 100); }

Entry time_entry(const Json& cell) {
  return {cell["status"] == "ok" ? rounded(number_at(cell, "/step_ms/median")) : status_text(cell)};
}

class Comparer {
public:
  Comparer(const Json& older, const Json& newer, double threshold)
      : older_(older), newer_(newer), threshold_(threshold) {}

  /// Old and new time, change, interval and verdict.
  Line compare(const Json& before, const Json& now) {
    note_differences(before, now);
    Line line{time_entry(before), time_entry(now), {"-"}, {"-"}, {"not run", NAN, Tone::faint}};
    if (is_comparable(before) && is_comparable(now)) {
      const Comparison found = compare_cells(now, before);
      line[2] = {change_text(found.value)};
      line[3] = {std::isnan(found.low) ? "-"
                                       : change_text(found.high) + " to " + change_text(found.low)};
      const std::string verdict = verdict_of(found, threshold_);
      line[4] = verdict == "slower"   ? Entry{"SLOWER", NAN, Tone::bad}
                : verdict == "faster" ? Entry{verdict, NAN, Tone::good}
                                      : Entry{verdict, NAN, Tone::faint};
      slower += verdict == "slower" ? 1 : 0;
      if (std::isnan(found.low)) {
        warnings.emplace(
            "a cell with fewer than three rounds has no interval, and cannot regress.");
      }
    } else if (is_comparable(before)) {
      line[4] = {"BROKEN", NAN, Tone::bad};
      broken.push_back(fmt::format("{}: {}", text_at(now, "/id"),
                                   now["status"] != "ok" ? text_at(now, "/reason")
                                                         : text_at(now, "/warnings/0/text")));
    } else if (is_comparable(now)) {
      line[4] = {"mended", NAN, Tone::good};
    }
    return line;
  }

  std::size_t slower = 0;
  Row broken;
  std::set<std::string> warnings;

private:
  void note_differences(const Json& before, const Json& now) {
    const Facts facts = facts_of(newer_, now);
    for (const auto& [name, value] : facts_of(older_, before)) {
      if (const auto found = facts.find(name); found != facts.end() && found->second != value) {
        warnings.insert(fmt::format("the environments differ: {} was {}, and is {}.", name, value,
                                    found->second));
      }
    }
    for (const auto& [key, value] : before["settings"].items()) {
      if (key != "measure" &&
          canonical_text(now["settings"].value(key, value)) != canonical_text(value)) {
        warnings.insert(fmt::format("the setting {} differs between cells with one id.", key));
      }
    }
  }

  const Json& older_;
  const Json& newer_;
  double threshold_;
};

} // namespace

Regressions find_regressions(const Json& older, const Json& newer, double threshold, bool colour) {
  const auto old_cells = by_id(older);
  const auto new_cells = by_id(newer);
  const Overview overview(newer);
  Comparer comparer(older, newer, threshold);
  Sheet sheet{overview.axes(), overview.axes().size()};
  sheet.titles.insert(sheet.titles.end(),
                      {"old ms", "new ms", "change", "95% interval", "verdict"});
  Row lines;
  std::size_t shared = 0;
  for (const CellGroup& group : overview.groups()) {
    for (const Json* cell : group.cells) {
      const auto before = old_cells.find((*cell)["id"]);
      if (before == old_cells.end()) {
        lines.push_back("Only in the new results: " + text_at(*cell, "/id"));
        continue;
      }
      ++shared;
      sheet.add(group.title, overview.labels(*cell), comparer.compare(*before->second, *cell));
    }
  }
  for (const auto& [id, cell] : old_cells) {
    if (!new_cells.contains(id)) {
      lines.push_back("Only in the old results: " + id);
    }
  }
  if (newer["complete"] == false) {
    comparer.warnings.emplace("the new run did not reach its end.");
  }
  for (const std::string& warning : comparer.warnings) {
    lines.push_back("Warning: " + warning);
  }
  for (const std::string& reason : comparer.broken) {
    lines.push_back("Stopped working: " + reason);
  }
  lines.push_back(fmt::format(
      "Of {} that both have, {} got slower by over {:g}%, and {} stopped working.",
      counted(shared, "cell"), comparer.slower, 100 * threshold, comparer.broken.size()));
  Regressions result{render_sheet(sheet, colour), comparer.slower + comparer.broken.size() > 0};
  for (const std::string& line : lines) {
    result.text += wrapped(line);
  }
  return result;
}

} // namespace bh::host
