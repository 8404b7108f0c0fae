#include "results/stored.hpp"

#include "base/json.hpp"
#include "base/shipped.hpp"
#include "results/comparisons.hpp"
#include "results/journal.hpp"
#include "results/schema.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstring>
#include <fstream>
#include <ranges>

namespace bh::host {
namespace {

namespace fs = std::filesystem;

constexpr int most_depth = 100;

Json parse(const fs::path& file) {
  const Location where{file.string()};
  std::ifstream stream(file);
  if (!stream || fs::is_directory(file)) {
    where.fail(
        fmt::format("cannot read it: {}.", stream ? "it is a folder" : std::strerror(errno)));
  }
  try {
    return Json::parse(stream, [&](int depth, Json::parse_event_t, const Json&) {
      if (depth > most_depth) {
        where.fail("this is not a results file: it is nested too deeply.");
      }
      return true;
    });
  } catch (const Json::exception& error) {
    const std::string what = error.what();
    where.fail("this is not a whole JSON file: " + what.substr(what.find(' ') + 1, 200));
  }
}

struct Run {
  Json environment;
  Json scenario;
  Json cells;

  bool operator==(const Run&) const = default;

  std::string device() const {
    for (const Json& cell : cells) {
      if (cell.contains("/device/name"_json_pointer)) {
        return cell["device"]["name"];
      }
    }
    return "no device";
  }
};

/// Without what depends on the company that a cell is in.
std::vector<Run> runs_of(const Json& document) {
  const Json own{
      {"label", ""}, {"environment", document["environment"]}, {"scenario", document["scenario"]}};
  std::vector<Run> runs;
  std::map<std::string, std::size_t> places;
  for (const Json& run : document.value("runs", Json::array({own}))) {
    places[run["label"]] = runs.size();
    runs.push_back({run["environment"], run["scenario"], Json::array()});
  }
  for (Json cell : document["cells"]) {
    const std::size_t place = places[cell.value("run", "")];
    for (const char* key : {"run", "baseline", "speedup", "versus"}) {
      cell.erase(key);
    }
    runs[place].cells.push_back(std::move(cell));
  }
  return runs;
}

/// The first kind of name that tells all the runs apart.
Names labels_for(const std::vector<Run>& runs) {
  const auto started = [](const Run& run) { return run.environment["started"].get<std::string>(); };
  const std::vector<std::function<std::string(const Run&)>> kinds{
      &Run::device, [&](const Run& run) { return started(run).substr(0, 10); }, started,
      [&](const Run& run) { return fmt::format("run {}", &run - runs.data() + 1); }};
  Names labels;
  for (std::size_t kind = 0; std::set(labels.begin(), labels.end()).size() < runs.size(); ++kind) {
    labels.clear();
    std::ranges::transform(runs, std::back_inserter(labels), kinds.at(kind));
  }
  return labels;
}

/// Whether they are different shards of one run.
bool are_shards(const std::vector<Json>& documents) {
  std::set<Json> indices;
  return std::ranges::all_of(documents, [&](const Json& one) {
    return one.contains("shard") && one["shard"]["count"] == documents[0]["shard"]["count"] &&
           one.value("fingerprint", "") == documents[0].value("fingerprint", "") &&
           indices.insert(one["shard"]["index"]).second;
  });
}

/// They compare no cell with another shard's, and so make one run again.
Json join_shards(const std::vector<Json>& documents) {
  std::map<std::int64_t, const Json*> shards;
  for (const Json& document : documents) {
    shards[document["shard"]["index"]] = &document;
  }
  Json joined = *shards.begin()->second;
  const std::int64_t count = joined["shard"]["count"];
  joined.erase("shard");
  joined["cells"] = Json::array();
  joined["complete"] = std::ssize(shards) == count;
  for (const auto& [index, shard] : shards) {
    joined["complete"] = joined["complete"] == true && (*shard)["complete"] == true;
    joined["cells"].insert(joined["cells"].end(), (*shard)["cells"].begin(),
                           (*shard)["cells"].end());
  }
  if (std::ssize(shards) < count) {
    std::vector<std::int64_t> given;
    std::ranges::copy(shards | std::views::keys, std::back_inserter(given));
    joined["notes"].push_back(
        fmt::format("Of {} shards, only these were joined: {}.", count, fmt::join(given, ", ")));
  }
  add_comparisons(joined["cells"]);
  return joined;
}

} // namespace

fs::path results_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored) ? path / "results.json" : path;
}

Json read_results(const fs::path& file) {
  Json document = parse(file);
  const Location where{file.string()};
  if (document.is_object() && document.value("format", Json()).is_number_integer() &&
      document["format"] > 1) {
    where.fail(fmt::format("it has format {}, which needs a later bench-host than this one.",
                           document["format"].dump()));
  }
  static const Json schema = Json::parse(shipped_text("schemas/results.schema.json"));
  const auto validate = [&] {
    if (const std::string fault = schema_fault(document, schema); !fault.empty()) {
      where.fail(fmt::format("this is not a results file, or a damaged one: {}.", fault));
    }
  };
  validate();
  if (document["complete"] == false) {
    add_journal(file, document["cells"]);
    validate();
  }
  add_comparisons(document["cells"]);
  return document;
}

Json join_results(const std::vector<Json>& documents) {
  if (are_shards(documents)) {
    return join_shards(documents);
  }
  Json joined = documents.at(0);
  joined.erase("shard");
  joined.erase("fingerprint");
  std::vector<Run> runs;
  Names names;
  for (const Json& document : documents) {
    for (Run& run : runs_of(document)) {
      if (std::ranges::count(names, run.scenario["name"].get<std::string>()) == 0) {
        names.push_back(run.scenario["name"]);
      }
      if (std::ranges::count(runs, run) == 0) {
        runs.push_back(std::move(run));
      }
    }
    joined["complete"] = joined["complete"] == true && document["complete"] == true;
    for (const Json& note : document["notes"]) {
      if (std::count(joined["notes"].begin(), joined["notes"].end(), note) == 0) {
        joined["notes"].push_back(note);
      }
    }
  }
  if (names.size() > 1) {
    joined["scenario"] = {{"name", fmt::format("{}", fmt::join(names, " + "))}};
  }
  joined["runs"] = Json::array();
  joined["cells"] = Json::array();
  const Names labels = labels_for(runs);
  for (std::size_t i = 0; i < runs.size(); ++i) {
    joined["runs"].push_back({{"label", labels[i]},
                              {"environment", runs[i].environment},
                              {"scenario", runs[i].scenario}});
    for (Json& cell : runs[i].cells) {
      cell["run"] = labels[i];
      joined["cells"].push_back(std::move(cell));
    }
  }
  add_comparisons(joined["cells"]);
  return joined;
}

} // namespace bh::host
