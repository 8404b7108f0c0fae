#include "results/stored.hpp"

#include "base/files.hpp"
#include "results/comparisons.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstring>
#include <fstream>
#include <sstream>

namespace bh::host {
namespace {

namespace fs = std::filesystem;

std::string journal_of(const fs::path& file) { return file.string() + ".journal"; }

[[noreturn]] void refuse(const Location& where, const JsonError& error) {
  where.fail(fmt::format("{}: {}.",
                         error.kind == JsonError::Kind::syntax ? "this is not a whole JSON file"
                         : error.kind == JsonError::Kind::depth
                             ? "this is not a results file"
                             : "this is not a results file, or a damaged one",
                         error.what()));
}

/// Appends the journal's cells that `cells` lacks. A line that was cut short is left out.
void add_journal(const fs::path& file, std::vector<CellResult>& cells) {
  std::set<std::string> ids;
  std::ranges::transform(cells, std::inserter(ids, ids.end()), &CellResult::id);
  std::ifstream journal(journal_of(file));
  std::string line;
  for (int number = 1; std::getline(journal, line); ++number) {
    try {
      if (auto cell = read_json<CellResult>(JsonDocument(line).reader());
          ids.insert(cell.id).second) {
        cells.push_back(std::move(cell));
      }
    } catch (const JsonError& error) {
      if (error.kind != JsonError::Kind::syntax) {
        refuse({journal_of(file), number, 1}, error);
      }
    }
  }
}

/// A run with its cells, and without its label. Equal runs have equal JSON.
struct Run : JoinedRun {
  std::vector<CellResult> cells = {};
  BH_FIELDS(environment, scenario, cells)

  std::string device() const {
    const auto cell =
        std::ranges::find_if(cells, [](const auto& one) { return !one.device_name().empty(); });
    return cell != cells.end() ? cell->device_name() : "no device";
  }
};

/// Drops the cells' run labels and speed-ups, which depend on the other cells of the document.
std::vector<Run> runs_of(const ResultsDocument& document) {
  const std::vector<JoinedRun> own{{"", document.environment, document.scenario}};
  std::vector<Run> runs;
  std::map<std::string, std::size_t> places;
  for (const JoinedRun& run : document.runs.empty() ? own : document.runs) {
    places[run.label] = runs.size();
    runs.push_back({run});
  }
  for (CellResult cell : document.cells) {
    clear_comparisons(cell);
    const std::size_t place = places[std::exchange(cell.run, "")];
    runs[place].cells.push_back(std::move(cell));
  }
  return runs;
}

/// The first kind of name that tells all the runs apart.
Names labels_for(const std::vector<Run>& runs) {
  const auto started = [](const Run& run) { return run.environment.started; };
  const std::vector<std::function<std::string(const Run&)>> kinds{
      &Run::device, [&](const Run& run) { return started(run).substr(0, 10); }, started,
      [&](const Run& run) { return fmt::format("run {}", &run - runs.data() + 1); }};
  Names labels;
  for (std::size_t kind = 0; std::set(labels.begin(), labels.end()).size() < runs.size(); ++kind) {
    labels = to_vector(runs, kinds.at(kind));
  }
  return labels;
}

/// Whether they are different shards of one run.
bool are_shards(const std::vector<ResultsDocument>& documents) {
  std::set<std::int64_t> indices;
  return std::ranges::all_of(documents, [&](const ResultsDocument& one) {
    return one.shard && one.shard->count == documents[0].shard->count &&
           one.fingerprint == documents[0].fingerprint && indices.insert(one.shard->index).second;
  });
}

/// A shard holds whole groups, so the shards together are the unsharded run.
ResultsDocument join_shards(const std::vector<ResultsDocument>& documents) {
  std::map<std::int64_t, const ResultsDocument*> shards;
  for (const ResultsDocument& document : documents) {
    shards[document.shard->index] = &document;
  }
  ResultsDocument joined = *shards.begin()->second;
  const std::int64_t count = std::exchange(joined.shard, std::nullopt)->count;
  joined.cells.clear();
  joined.complete = std::ssize(shards) == count;
  for (const auto& [index, shard] : shards) {
    joined.complete &= shard->complete;
    joined.cells.insert(joined.cells.end(), shard->cells.begin(), shard->cells.end());
  }
  if (std::ssize(shards) < count) {
    const auto given = to_vector(shards, [](const auto& shard) { return shard.first; });
    joined.notes.push_back(
        fmt::format("Of {} shards, only these were joined: {}.", count, fmt::join(given, ", ")));
  }
  add_comparisons(joined.cells);
  return joined;
}

} // namespace

fs::path results_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored) ? path / "results.json" : path;
}

std::string results_text(const ResultsDocument& results) { return write_json(results, 1) + '\n'; }

void append_to_journal(const fs::path& file, const CellResult& cell) {
  append_to_file(journal_of(file), write_json(cell) + '\n');
}

void remove_journal(const fs::path& file) { fs::remove(journal_of(file)); }

ResultsDocument read_results(const fs::path& file) {
  const Location where{file.string()};
  const std::ifstream stream(file);
  if (!stream || fs::is_directory(file)) {
    where.fail(
        fmt::format("cannot read it: {}.", stream ? "it is a folder" : std::strerror(errno)));
  }
  std::ostringstream text;
  text << stream.rdbuf();
  try {
    const JsonDocument json(text.view());
    if (const auto format = read_json<std::int64_t>(json.reader().at("format")); format > 1) {
      where.fail(
          fmt::format("it has format {}, which needs a later bench-host than this one.", format));
    }
    auto results = read_json<ResultsDocument>(json.reader());
    if (!results.complete) {
      add_journal(file, results.cells);
    }
    add_comparisons(results.cells);
    return results;
  } catch (const JsonError& error) {
    refuse(where, error);
  }
}

ResultsDocument join_results(const std::vector<ResultsDocument>& documents) {
  if (are_shards(documents)) {
    return join_shards(documents);
  }
  const ResultsDocument& first = documents.at(0);
  ResultsDocument joined{1, true, first.environment, first.scenario, first.notes, "", {}, {}, {}};
  std::vector<Run> runs;
  std::set<std::string> seen;
  Names names;
  for (const ResultsDocument& document : documents) {
    for (Run& run : runs_of(document)) {
      add_once(names, entry_of(run.scenario, "name").text);
      if (seen.insert(write_json(run)).second) {
        runs.push_back(std::move(run));
      }
    }
    joined.complete &= document.complete;
    for (const std::string& note : document.notes) {
      add_once(joined.notes, note);
    }
  }
  if (names.size() > 1) {
    joined.scenario = to_value(Properties{{"name", fmt::format("{}", fmt::join(names, " + "))}});
  }
  const Names labels = labels_for(runs);
  for (std::size_t i = 0; i < runs.size(); ++i) {
    joined.runs.push_back({labels[i], runs[i].environment, runs[i].scenario});
    for (CellResult& cell : runs[i].cells) {
      cell.run = labels[i];
      joined.cells.push_back(std::move(cell));
    }
  }
  add_comparisons(joined.cells);
  return joined;
}

} // namespace bh::host
