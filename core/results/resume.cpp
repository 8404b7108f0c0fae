#include "results/resume.hpp"

#include "base/json.hpp"
#include "results/comparisons.hpp"
#include "scenario/fingerprint.hpp"

#include <fmt/format.h>

#include <list>

namespace bh::host {
namespace {

bool differs(const Json& one, const Json& other, const std::string& key) {
  return canonical_text(one.value(key, Json())) != canonical_text(other.value(key, Json()));
}

/// The stored records by their place in the plan. An id may hold a path, so a record whose id is
/// gone goes to the first free cell with its settings.
std::map<std::size_t, const Json*> match_cells(const Json& stored, const RunPlan& run_plan) {
  std::map<std::string, const Json*> by_id;
  for (const Json& record : stored["cells"]) {
    by_id[record["id"]] = &record;
  }
  std::map<std::size_t, const Json*> matches;
  std::map<std::string, std::list<std::size_t>> free_places;
  for (std::size_t i = 0; i < run_plan.cells.size(); ++i) {
    if (const auto found = by_id.extract(run_plan.cells[i]["id"].get<std::string>())) {
      matches[i] = found.mapped();
    } else {
      free_places[portable_text(run_plan.cells[i]["settings"])].push_back(i);
    }
  }
  for (const Json& record : stored["cells"]) {
    std::list<std::size_t>& places = free_places[portable_text(record["settings"])];
    const auto place = std::ranges::find_if(places, [&](std::size_t i) {
      return !record.contains("checksums") || !differs(record, run_plan.cells[i], "checksums");
    });
    if (by_id.contains(record["id"]) && place != places.end()) {
      matches[*place] = &record;
      places.erase(place);
    }
  }
  return matches;
}

/// With `same_cells`, the keys that can name files are left out: they may have moved.
std::string changed_key(const Json& stored, const Json& wanted, bool same_cells) {
  for (const Json* scenario : {&stored, &wanted}) {
    for (const auto& entry : scenario->items()) {
      const std::string& key = entry.key();
      const bool of_cells = key != "name" && key != "description" && key != "baseline";
      if (key != "timeout" && !(same_cells && of_cells) && differs(stored, wanted, key)) {
        return key;
      }
    }
  }
  return "";
}

std::string changed_input(const Json& stored, const RunPlan& run_plan) {
  for (const auto& [index, record] : match_cells(stored, run_plan)) {
    if (!record->contains("checksums")) {
      continue;
    }
    const Json& cell = run_plan.cells[index];
    const Json now = cell.value("checksums", Json::object());
    if (differs((*record)["checksums"], now, "model")) {
      return fmt::format("the model {} has changed, through a model's file or one that it reads",
                         cell["model"].get<std::string>());
    }
    if (differs((*record)["checksums"], now, "data")) {
      return fmt::format("the data has changed ({})",
                         cell["data"].value("path", "it is no longer found"));
    }
  }
  return "";
}

} // namespace

bool has_old_fingerprint(const Json& stored) {
  return stored.contains("fingerprint") &&
         stored["fingerprint"].get<std::string>().find(':') == std::string::npos;
}

std::string change_since(const Json& stored, const RunPlan& run_plan) {
  const bool same_cells = has_old_fingerprint(stored)
                              ? stored["fingerprint"] == run_plan.old_fingerprint(stored)
                              : !differs(stored, run_plan.facts, "fingerprint");
  if (const std::string key =
          changed_key(stored["scenario"], run_plan.facts["scenario"], same_cells);
      !key.empty()) {
    return fmt::format("the scenario's \"{}\" has changed", key);
  }
  if (differs(stored, run_plan.facts, "shard")) {
    return "it was started with another --shard";
  }
  const std::string input = changed_input(stored, run_plan);
  return same_cells || !input.empty()
             ? input
             : "its cells have changed, through --filter, a model's file or the data";
}

std::map<std::size_t, Json> finished_cells(const Json& stored, const RunPlan& run_plan) {
  std::map<std::size_t, Json> records;
  for (const auto& [index, match] : match_cells(stored, run_plan)) {
    const Json& cell = run_plan.cells[index];
    Json& record = records[index] = *match;
    record["id"] = cell["id"];
    record["data"] = cell["data"];
    // Groups are told apart by their settings, which must therefore name the same files.
    for (const auto& [key, setting] : cell["settings"].items()) {
      if (setting.is_object()) {
        record["settings"][key] = setting;
      }
    }
  }
  return records;
}

} // namespace bh::host
