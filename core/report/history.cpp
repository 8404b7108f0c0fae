#include "report/history.hpp"

#include "report/provenance.hpp"
#include "report/regressions.hpp"
#include "report/tables.hpp"
#include "results/comparisons.hpp"

#include <fmt/format.h>

namespace bh::host {
namespace {

constexpr std::size_t most_changes = 3;
constexpr std::size_t most_differences = 2;
constexpr std::size_t most_trend_runs = 20;

/// As `compare` would judge it.
Verdict verdict_between(const CellResult& now, const CellResult& before) {
  return verdict_of(compare_cells(now, before), Gate().threshold);
}

const CellResult* least_time_of(const Cells& cells) {
  return *std::ranges::min_element(cells, {}, &CellResult::median_ms);
}

/// What differs between two runs of a cell, as a clause.
std::string differences_between(const ResultsDocument& results, const CellResult& before,
                                const CellResult& now) {
  const Facts facts = facts_of(results, now);
  Row found;
  for (const auto& [name, value] : facts_of(results, before)) {
    if (const auto other = facts.find(name); other != facts.end() && other->second != value) {
      found.push_back(value.find("checksum") != std::string::npos
                          ? fmt::format("the {} changed", name)
                          : fmt::format("{} went from {} to {}", name, value, other->second));
    }
  }
  found.resize(std::min(found.size(), most_differences));
  return found.empty() ? "" : ", in which " + listed(found);
}

std::string change_sentence(const Overview& overview, const Change& change) {
  const Cells timed = change.track->timed();
  const CellResult& latest = *timed.back();
  const bool slower = change.speedup < 1;
  const std::string text =
      fmt::format("{} got {}: from {} ({}) to {}, or {}.", change.track->name,
                  slower ? "SLOWER" : "faster", step_time(change.before->median_ms()),
                  change.before->run, step_time(latest.median_ms()), change_text(change.speedup));
  auto largest = std::next(std::ranges::find(timed, change.before));
  const auto speedup_at = [](auto run) { return (*(run - 1))->median_ms() / (*run)->median_ms(); };
  for (auto run = largest; run != timed.end(); ++run) {
    largest = (speedup_at(run) < speedup_at(largest)) == slower ? run : largest;
  }
  return fmt::format("{} The largest step ({}) came with {}{}.", text,
                     change_text(speedup_at(largest)), (*largest)->run,
                     differences_between(overview.results(), **(largest - 1), **largest));
}

/// A character for each of the last runs, taller for a longer step. Noise stays flat, since the
/// scale spans at least 20%.
std::string trend_of(const Track& track) {
  constexpr std::array bars{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const Cells timed = track.timed();
  const double least = least_time_of(timed)->median_ms();
  const double most = std::max(
      (*std::ranges::max_element(timed, {}, &CellResult::median_ms))->median_ms(), 1.2 * least);
  std::string text;
  for (std::size_t i = track.cells.size() - std::min(track.cells.size(), most_trend_runs);
       i < track.cells.size(); ++i) {
    const CellResult* cell = track.cells[i];
    text += cell == nullptr ? "."
            : !is_comparable(*cell)
                ? "x"
                : bars.at(std::lround(7 * ((cell->median_ms() - least) / (most - least))));
  }
  return text;
}

Entry change_entry(const CellResult& now, const CellResult& before) {
  if (&now == &before || !is_comparable(now)) {
    return {"-", NAN, Tone::faint};
  }
  const double speedup = compare_cells(now, before).value;
  const Verdict verdict = verdict_between(now, before);
  return {change_text(speedup) + " " + verdict_word(verdict), 1 / speedup, tone_of(verdict)};
}

} // namespace

const CellResult& Track::latest() const {
  return **std::find_if(cells.rbegin(), cells.rend(), std::identity());
}

Cells Track::timed() const {
  Cells all = cells;
  std::erase_if(all,
                [](const CellResult* cell) { return cell == nullptr || !is_comparable(*cell); });
  return all;
}

Cells History::latest() const {
  Cells cells;
  std::ranges::transform(tracks, std::back_inserter(cells),
                         [](const Track& track) { return &track.latest(); });
  return cells;
}

History history_of(const Overview& overview) {
  History history;
  std::ranges::transform(overview.results().runs, std::back_inserter(history.runs),
                         [](const JoinedRun& run) { return &run; });
  std::ranges::sort(history.runs, {},
                    [](const JoinedRun* run) { return std::pair(run->environment.started, run); });
  // A cell that failed early names no device, and takes that of another cell with its id.
  std::map<std::string, std::string> devices;
  for (const CellResult* cell : overview.cells()) {
    devices[cell->id] = cell->device_name().empty() ? devices[cell->id] : cell->device_name();
  }
  const Row axes = overview.all_axes().without("run");
  std::map<std::string, std::size_t> places;
  std::set<std::string> keys;
  for (const CellGroup& group : overview.groups()) {
    for (const CellResult* cell : group.cells) {
      const auto run = std::ranges::find(history.runs, cell->run, &JoinedRun::label);
      if (run == history.runs.end()) {
        return {};
      }
      const std::string device =
          cell->device_name().empty() ? devices[cell->id] : cell->device_name();
      const std::string key = overview.all_axes().spelled(*cell, axes);
      const auto [place, fresh] = places.try_emplace(key + device, places.size());
      if (fresh) {
        std::string name = overview.name_of(*cell, "run");
        name = name.empty() ? cell->backend : name;
        name += keys.insert(key).second ? "" : " on " + device;
        history.tracks.push_back(
            {group.title.empty() ? name : fmt::format("{} / {}", group.title, name), name,
             Cells(history.runs.size())});
      }
      history.tracks[place->second].cells[run - history.runs.begin()] = cell;
    }
  }
  std::size_t repeated = 0;
  for (const Track& track : history.tracks) {
    const std::size_t count = std::ranges::count_if(track.cells, std::identity());
    repeated += count > 1 ? count : 0;
  }
  return 2 * repeated >= overview.cells().size() ? history : History();
}

ResultsDocument latest_results(const Overview& overview, const History& history) {
  ResultsDocument results = overview.results();
  results.cells.clear();
  std::ranges::transform(history.latest(), std::back_inserter(results.cells),
                         [](const CellResult* cell) { return *cell; });
  add_comparisons(results.cells);
  return results;
}

std::vector<Change> changes_in(const History& history) {
  std::vector<Change> changes;
  for (const Track& track : history.tracks) {
    const CellResult& latest = track.latest();
    if (!is_comparable(latest)) {
      continue;
    }
    const Cells timed = track.timed();
    const auto is_faster = [&](const CellResult* cell) {
      return verdict_between(latest, *cell) == Verdict::slower;
    };
    const CellResult* before = is_faster(timed[0]) ? timed[0] : least_time_of(timed);
    before = is_faster(before)                                       ? before
             : verdict_between(latest, *timed[0]) == Verdict::faster ? timed[0]
                                                                     : &latest;
    if (before != &latest) {
      changes.push_back({&track, before, compare_cells(latest, *before).value});
    }
  }
  std::ranges::sort(changes, {}, [](const Change& change) {
    return std::pair(change.speedup > 1, -std::abs(std::log(change.speedup)));
  });
  return changes;
}

Row history_sentences(const Overview& overview, const History& history) {
  const std::vector<Change> changes = changes_in(history);
  const auto slower =
      std::ranges::count_if(changes, [](const Change& change) { return change.speedup < 1; });
  Row broken;
  for (const Track& track : history.tracks) {
    if (const Cells timed = track.timed(); !timed.empty() && timed.back() != &track.latest()) {
      broken.push_back(fmt::format("{} STOPPED WORKING after {}.", track.name, timed.back()->run));
    }
  }
  Row sentences{fmt::format(
      "Over {} runs, from {} to {}, {} of {} got clearly slower by over {:g}%, and {} faster.",
      history.runs.size(), history.runs.front()->label, history.runs.back()->label, slower,
      counted(history.tracks.size(), "cell"), 100 * Gate().threshold,
      std::ssize(changes) - slower)};
  sentences.insert(sentences.end(), broken.begin(), broken.end());
  for (std::size_t i = 0; i < std::min(changes.size(), most_changes); ++i) {
    sentences.push_back(change_sentence(overview, changes[i]));
  }
  return sentences;
}

Table history_table(const Overview& overview, const History& history) {
  const ResultsDocument results = latest_results(overview, history);
  const Overview latest(results);
  Table table =
      latest.table({"trend", "first ms", "best ms", "latest ms", "since first", "since best"});
  table.ranks = {Rank::main, Rank::useful, Rank::extra, Rank::time, Rank::verdict, Rank::context};
  for (std::size_t i = 0; i < history.tracks.size(); ++i) {
    const Track& track = history.tracks[i];
    const Cells timed = track.timed();
    const auto time = [](const CellResult& cell) {
      return cell.ok() ? Entry{rounded(cell.median_ms()), cell.median_ms()}
                       : Entry{status_text(cell), NAN, Tone::bad};
    };
    latest.add_line(table, results.cells[i],
                    timed.empty() ? Line{time(track.latest())}
                                  : Line{{trend_of(track)},
                                         time(*timed[0]),
                                         time(*least_time_of(timed)),
                                         time(track.latest()),
                                         change_entry(track.latest(), *timed[0]),
                                         change_entry(track.latest(), *least_time_of(timed))});
  }
  return table;
}

} // namespace bh::host
