#include "report/regressions.hpp"

#include "base/value.hpp"
#include "report/markdown.hpp"
#include "report/provenance.hpp"
#include "report/tables.hpp"
#include "report/terminal.hpp"
#include "results/comparisons.hpp"
#include "results/warnings.hpp"
#include "scenario/fingerprint.hpp"

#include <fmt/format.h>

namespace bh::host {
namespace {

/// Shares of its time in which a cell waited for a core.
constexpr double busy_share = 0.1;
constexpr double starved_share = 0.8;

std::map<std::string, const CellResult*> by_id(const ResultsDocument& results) {
  std::map<std::string, const CellResult*> cells;
  for (const CellResult& cell : results.cells) {
    if (!cells.emplace(cell.id, &cell).second) {
      throw InputError(fmt::format("one side has several runs of the cell {}. Compare the files "
                                   "that it was joined from.",
                                   cell.id));
    }
  }
  return cells;
}

std::optional<double> ms_of(const CellResult& cell) {
  return cell.ok() ? std::optional(cell.median_ms()) : std::nullopt;
}

Entry time_entry(const CellResult& cell) {
  return {cell.ok() ? rounded(cell.median_ms()) : status_text(cell)};
}

/// Why a cell's time cannot be compared.
std::string fault_of(const CellResult& cell) {
  for (const Warning& warning : cell.warnings) {
    if (cell.ok() && (warning.kind == "skips" || warning.kind == "not_finite")) {
      return warning.text;
    }
  }
  return cell.reason;
}

/// Whether even the fastest new sample takes three times what the old time and the load explain.
bool looks_far_slower(const CellResult& before, const CellResult& now) {
  const std::vector<double> samples = samples_of(now).ms;
  const double load = std::max(load_factor(cpu_wait_of(now), cpu_wait_of(before)), 1.0);
  return !samples.empty() && std::ranges::min(samples) > 3 * load * before.median_ms();
}

class Comparer {
public:
  Comparer(const ResultsDocument& older, const ResultsDocument& newer, const Gate& gate)
      : older_(older), newer_(newer), gate_(gate) {}

  /// Old and new time, change, interval and verdict.
  Line compare(const CellResult& before, const CellResult& now) {
    note_differences(before, now);
    CellChange& change = changes_.emplace_back(CellChange{now.id, "", ms_of(before), ms_of(now)});
    Line line = line_for(before, now, change);
    change.outcome = lower_case(line[4].text);
    std::ranges::replace(change.outcome, ' ', '_');
    return line;
  }

  void miss(const CellResult& before) {
    missing_.push_back("Only in the old results: " + before.id);
    changes_.push_back({before.id, "missing", ms_of(before)});
  }

  void add(const CellResult& now) {
    added_.push_back("Only in the new results: " + now.id);
    changes_.push_back({now.id, "new", {}, ms_of(now)});
  }

  const std::vector<CellChange>& changes() const { return changes_; }

  bool fails() const {
    return slower_ > 0 || !broken_.empty() || judged_ == 0 ||
           (has_gaps() && !gate_.allow_missing) || (undecided_ > 0 && gate_.strict);
  }

  Row notes() const {
    Row all = added_;
    all.insert(all.end(), missing_.begin(), missing_.end());
    for (const std::string& warning : warnings_) {
      all.push_back("Warning: " + warning);
    }
    if (!older_.complete) {
      all.emplace_back("Warning: the old run did not reach its end.");
    }
    if (undecided_ > 0) {
      all.push_back(
          fmt::format("Warning: noise leaves {} inconclusive, and could hide a slowdown of "
                      "up to {}. Use a quieter machine{}.",
                      counted(undecided_, "cell"), change_text(least_undecided_),
                      gate_.strict ? "" : ", or --strict to fail on this"));
    }
    all.insert(all.end(), unjudged_.begin(), unjudged_.end());
    all.insert(all.end(), broken_.begin(), broken_.end());
    if (!newer_.complete) {
      all.emplace_back("The new run did not reach its end.");
    }
    return all;
  }

  std::string summary() const {
    if (judged_ == 0) {
      return "No cell could be judged, so the comparison fails.";
    }
    std::string text = fmt::format(
        "Of {} that could be judged, {} got slower by over {:g}%, and {} stopped working.",
        counted(judged_, "cell"), slower_, 100 * gate_.threshold, broken_.size());
    if (!missing_.empty() || !unjudged_.empty()) {
      text += fmt::format(" Missing: {}. Not judged: {}.", missing_.size(), unjudged_.size());
    }
    if (has_gaps() && !gate_.allow_missing) {
      text += " An incomplete comparison fails, unless --allow-missing is given.";
    }
    return text;
  }

private:
  Line line_for(const CellResult& before, const CellResult& now, CellChange& change) {
    Line line{time_entry(before), time_entry(now), {"-"}, {"-"}, {"not run", NAN, Tone::faint}};
    if (is_comparable(before) && is_comparable(now)) {
      if (images_per_step(before) != images_per_step(now)) {
        line[4] = cannot_judge(now, "its steps hold another number of images");
        return line;
      }
      const Comparison found = compare_cells(now, before);
      change.change = 1 / found.value - 1;
      change.change_low = 1 / found.high - 1;
      change.change_high = 1 / found.low - 1;
      line[2] = {change_text(found.value)};
      line[3] = {std::isnan(found.low) ? "-"
                                       : change_text(found.high) + " to " + change_text(found.low)};
      line[4] = judge(before, now, found);
    } else if (is_comparable(before)) {
      line[4] = {"BROKEN", NAN, Tone::bad};
      ++judged_;
      change.reason = fault_of(now);
      broken_.push_back(fmt::format("Stopped working: {}: {}", now.id, fault_of(now)));
    } else if (is_comparable(now)) {
      line[4] = {"fixed", NAN, Tone::good};
      ++judged_;
    } else if (before.status != CellStatus::unsupported || now.status != CellStatus::unsupported) {
      line[4] = cannot_judge(now, "it works in neither run: " + fault_of(now));
    }
    return line;
  }

  Entry judge(const CellResult& before, const CellResult& now, const Comparison& found) {
    if (std::isnan(found.low)) {
      return cannot_judge(
          now, "an interval needs three rounds in each run (measure.steps of 3 or more)");
    }
    const Verdict verdict = verdict_of(found, gate_.threshold);
    const bool undecided =
        verdict == Verdict::inconclusive && found.low < 1 / (1 + gate_.threshold);
    // Threads that never run together spend a whole time slice at each barrier, without limit.
    if (verdict == Verdict::slower && cpu_wait_of(now) > starved_share) {
      return cannot_judge(now, "it looks slower, but the machine was too busy to tell that from "
                               "noise: its threads hardly ever had their cores at once");
    }
    if (undecided && looks_far_slower(before, now)) {
      return cannot_judge(
          now, "it looks far slower, but its rounds are too few or too noisy to be sure");
    }
    ++judged_;
    if (has_warning(before, "noisy") || has_warning(now, "noisy")) {
      warnings_.emplace("the machine was noisy, and the intervals are wider for it.");
    }
    for (const auto& [cell, run] : {std::pair{&before, "old"}, {&now, "new"}}) {
      if (cpu_wait_of(*cell) > busy_share) {
        warnings_.insert(
            fmt::format("the machine was busy: the {} run had to wait for its cores.", run));
      }
    }
    if (verdict == Verdict::slower) {
      ++slower_;
      return {"SLOWER", NAN, Tone::bad};
    }
    if (undecided) {
      ++undecided_;
      least_undecided_ = std::min(least_undecided_, found.low);
    }
    return {verdict == Verdict::inconclusive && !undecided ? "not slower" : name_of(verdict), NAN,
            verdict == Verdict::faster ? Tone::good : Tone::faint};
  }

  Entry cannot_judge(const CellResult& cell, const std::string& reason) {
    changes_.back().reason = reason;
    unjudged_.push_back(fmt::format("Not judged: {}: {}", cell.id, reason));
    return {"NOT JUDGED", NAN, Tone::bad};
  }

  bool has_gaps() const { return !missing_.empty() || !unjudged_.empty() || !newer_.complete; }

  void note_differences(const CellResult& before, const CellResult& now) {
    const Facts facts = facts_of(newer_, now);
    for (const auto& [name, value] : facts_of(older_, before)) {
      if (const auto found = facts.find(name); found != facts.end() && found->second != value) {
        warnings_.insert(fmt::format("the environments differ: {} was {}, and is {}.", name, value,
                                     found->second));
      }
    }
    // Paths may differ where checksums show whether the files are the same.
    const auto text_of = [&](const Value& setting) {
      const Value alone{.kind = Value::Kind::map, .items = {setting}};
      return before.checksums.empty() || now.checksums.empty() ? canonical_text(alone)
                                                               : portable_text(alone);
    };
    for (const Value& setting : before.settings.items) {
      if (const Value* other = now.settings.find(setting.key);
          setting.key != "measure" && other != nullptr && text_of(*other) != text_of(setting)) {
        warnings_.insert(
            fmt::format("the setting {} differs between cells with one id.", setting.key));
      }
    }
    if (before.verified && !now.verified && now.ok()) {
      warnings_.insert(now.id + " is no longer verified.");
    }
  }

  const ResultsDocument& older_;
  const ResultsDocument& newer_;
  Gate gate_;
  std::size_t judged_ = 0;
  std::size_t slower_ = 0;
  std::size_t undecided_ = 0;  // Their intervals reach past the threshold, on the slow side.
  double least_undecided_ = 1; // The lowest speed-up in those intervals.
  std::vector<CellChange> changes_;
  Row added_;
  Row missing_;
  Row unjudged_;
  Row broken_;
  std::set<std::string> warnings_;
};

} // namespace

Regressions find_regressions(const ResultsDocument& older, const ResultsDocument& newer,
                             const Gate& gate) {
  const auto old_cells = by_id(older);
  const auto new_cells = by_id(newer);
  const Overview overview(newer);
  Comparer comparer(older, newer, gate);
  Table table = overview.table({"old ms", "new ms", "change", "95% interval", "verdict"});
  for (const CellGroup& group : overview.groups()) {
    for (const CellResult* cell : group.cells) {
      if (const auto before = old_cells.find(cell->id); before != old_cells.end()) {
        overview.add_line(table, *cell, comparer.compare(*before->second, *cell));
      } else {
        comparer.add(*cell);
      }
    }
  }
  for (const auto& [id, cell] : old_cells) {
    if (!new_cells.contains(id)) {
      comparer.miss(*cell);
    }
  }
  return {comparer.fails(), gate.threshold,     comparer.summary(),
          comparer.notes(), comparer.changes(), table};
}

std::string Regressions::text(bool colour) const {
  const auto lines = [](const std::string& note) { return wrapped(note); };
  return render_table(table, colour) + concatenated(notes, lines) + wrapped(summary);
}

std::string Regressions::markdown() const {
  return fmt::format("## bench-host compare: {}\n\n{}\n\n{}{}", fails ? "FAILED" : "passed",
                     summary, markdown_table(table), markdown_list(notes));
}

} // namespace bh::host
