#include "results/resume.hpp"

#include "scenario/fingerprint.hpp"

#include <fmt/format.h>

#include <list>

namespace bh::host {
namespace {

/// The stored cells by their place in the plan. An id may hold a path, so a cell whose id is
/// gone goes to the first free cell with its settings.
std::map<std::size_t, const CellResult*> match_cells(const ResultsDocument& stored,
                                                     const RunPlan& run_plan) {
  std::map<std::string, const CellResult*> by_id;
  for (const CellResult& record : stored.cells) {
    by_id[record.id] = &record;
  }
  std::map<std::size_t, const CellResult*> matches;
  std::map<std::string, std::list<std::size_t>> free_places;
  for (std::size_t i = 0; i < run_plan.cells.size(); ++i) {
    if (const auto found = by_id.extract(run_plan.cells[i].id)) {
      matches[i] = found.mapped();
    } else {
      free_places[portable_text(run_plan.cells[i].settings)].push_back(i);
    }
  }
  for (const CellResult& record : stored.cells) {
    std::list<std::size_t>& places = free_places[portable_text(record.settings)];
    const auto place = std::ranges::find_if(places, [&](std::size_t i) {
      return record.checksums.empty() || record.checksums == run_plan.cells[i].checksums;
    });
    if (by_id.contains(record.id) && place != places.end()) {
      matches[*place] = &record;
      places.erase(place);
    }
  }
  return matches;
}

/// With `same_cells`, the keys that can name files are left out: they may have moved.
std::string changed_key(const Value& before, const Value& now, bool same_cells) {
  for (const Value* scenario : {&before, &now}) {
    for (const Value& entry : scenario->items) {
      const std::string& key = entry.key;
      const bool of_cells = key != "name" && key != "description" && key != "baseline";
      if (key != "timeout" && !(same_cells && of_cells) &&
          canonical_text(entry_of(before, key)) != canonical_text(entry_of(now, key))) {
        return key;
      }
    }
  }
  return "";
}

std::string changed_input(const ResultsDocument& stored, const RunPlan& run_plan) {
  for (const auto& [index, record] : match_cells(stored, run_plan)) {
    const CellResult& cell = run_plan.cells[index];
    Properties before = record->checksums;
    Properties now = cell.checksums;
    if (before.empty()) {
      continue;
    }
    if (before["weights"] != now["weights"]) {
      return fmt::format("the weights have changed ({})",
                         brief(entry_of(cell.settings, "weights")));
    }
    if (before["model"] != now["model"]) {
      return fmt::format("the model {} has changed, through a model's file or one that it reads",
                         cell.model);
    }
    if (before["backend"] != now["backend"]) {
      return fmt::format("the file of the backend {} has changed", cell.backend);
    }
    if (before["data"] != now["data"]) {
      return fmt::format("the data has changed ({})",
                         cell.data.path.empty() ? "it is no longer found" : cell.data.path);
    }
  }
  return "";
}

} // namespace

bool has_old_fingerprint(const ResultsDocument& stored) {
  return !stored.fingerprint.empty() && stored.fingerprint.find(':') == std::string::npos;
}

std::string change_since(const ResultsDocument& stored, const RunPlan& run_plan) {
  const std::vector<Value> settings = to_vector(stored.cells, &CellResult::settings);
  const bool same_cells =
      stored.fingerprint ==
      (has_old_fingerprint(stored) ? run_plan.old_fingerprint(settings) : run_plan.fingerprint);
  if (const std::string key = changed_key(stored.scenario, run_plan.scenario, same_cells);
      !key.empty()) {
    return fmt::format("the scenario's \"{}\" has changed", key);
  }
  if (stored.shard != run_plan.shard) {
    return "it was started with another --shard";
  }
  const std::string input = changed_input(stored, run_plan);
  return same_cells || !input.empty()
             ? input
             : "its cells have changed, through --filter, a model's file or the data";
}

std::map<std::size_t, CellResult> finished_cells(const ResultsDocument& stored,
                                                 const RunPlan& run_plan) {
  std::map<std::size_t, CellResult> records;
  for (const auto& [index, match] : match_cells(stored, run_plan)) {
    const CellResult& cell = run_plan.cells[index];
    CellResult& record = records[index] = *match;
    record.id = cell.id;
    record.data = cell.data;
    // Groups are told apart by their settings, which must therefore name the same files.
    for (const Value& setting : cell.settings.items) {
      if (setting.is_map()) {
        record.settings.set(setting);
      }
    }
  }
  return records;
}

} // namespace bh::host
