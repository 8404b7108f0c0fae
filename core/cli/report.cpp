#include "base/files.hpp"
#include "cli/commands.hpp"
#include "report/files.hpp"
#include "report/regressions.hpp"
#include "report/terminal.hpp"
#include "results/comparisons.hpp"
#include "results/folder.hpp"
#include "results/stored.hpp"

#include <fmt/format.h>

namespace bh::host {
namespace {

namespace fs = std::filesystem;

/// Profiles and saved weights stay where they are, and are named from the results' folder.
void rebase_files(ResultsDocument& results, const fs::path& from, const fs::path& to) {
  for (CellResult& cell : results.cells) {
    if (cell.profile) {
      cell.profile->text = fs::proximate(from / cell.profile->text, to);
      cell.profile->trace = fs::proximate(from / cell.profile->trace, to);
    }
    for (SeedResult& seed : cell.seeds) {
      if (!seed.weights.empty()) {
        seed.weights = fs::proximate(from / seed.weights, to);
      }
    }
  }
}

fs::path folder_of(const std::string& word) {
  const fs::path folder = results_file(word).parent_path();
  return folder.empty() ? "." : folder;
}

/// Stores `results` in the folder. Repeating a copy of one run needs no --force.
void store(const ResultsDocument& results, const fs::path& folder, const Arguments& arguments,
           bool is_copy) {
  const fs::path file = folder / "results.json";
  const std::string text = results_text(results);
  const bool is_there = is_copy && file_text(file) == text;
  claim_folder(folder,
               arguments.has("force") ? Replace::anything
               : is_there             ? Replace::own
                                      : Replace::nothing,
               arguments.has("export"));
  if (!is_there) {
    remove_reports(folder, results);
    remove_journal(file);
    replace_file(file, text);
  }
}

} // namespace

int report_command(const Arguments& arguments) {
  if (arguments.has("export")) {
    arguments.value_of("export").as_choice({"gbench"});
  }
  const Names words(arguments.words.begin() + 1, arguments.words.end());
  std::vector<ResultsDocument> documents =
      to_vector(words, [](const std::string& word) { return read_results(results_file(word)); });
  if (arguments.has("filter")) { // Before any folder is made, in case it matches nothing.
    Names ids;
    for (const ResultsDocument& document : documents) {
      std::ranges::transform(document.cells, std::back_inserter(ids), &CellResult::id);
    }
    arguments.filtered(ids);
  }

  const bool is_copy = words.size() == 1 && !arguments.has("filter");
  // A file of another name gets a new folder, since its own may hold anything.
  const fs::path folder = arguments.has("out") ? fs::path(arguments.text_of("out"))
                          : is_copy && results_file(words[0]).filename() == "results.json"
                              ? folder_of(words[0])
                              : make_default_folder("report");
  bool in_place = false;
  for (std::size_t i = 0; i < words.size(); ++i) {
    std::error_code absent;
    in_place = fs::equivalent(results_file(words[i]), folder / "results.json", absent);
    if (in_place && !is_copy) {
      throw InputError(fmt::format(
          "that would replace {}, which it is made from. Name another folder with --out.",
          results_file(words[i]).string()));
    }
    rebase_files(documents[i], folder_of(words[i]), folder);
  }
  ResultsDocument results = words.size() > 1 ? join_results(documents) : std::move(documents[0]);
  if (arguments.has("filter")) {
    arguments.keep_matching(results.cells);
    add_comparisons(results.cells);
  }
  std::optional<FolderLock> lock;
  if (in_place) { // Without the lock, so that a run can be looked at while it goes on.
    claim_folder(folder, arguments.has("force") ? Replace::anything : Replace::own,
                 arguments.has("export"));
  } else {
    lock.emplace(folder);
    store(results, folder, arguments, is_copy);
  }
  const Overview overview(results);
  write_reports(overview, folder, arguments.has("export") || has_gbench_export(folder));
  fmt::print("{}{}\n", render_terminal(overview, wants_colour(), arguments.has("details")),
             folder.string());
  return 0;
}

int compare_command(const Arguments& arguments) {
  const std::string format = arguments.value_of("format", arguments.has("json") ? "json" : "text")
                                 .as_choice({"text", "markdown", "json"});
  double percent = 5;
  if (arguments.has("threshold")) {
    Value given = arguments.value_of("threshold");
    given.text.erase(given.text.size() - (given.text.ends_with('%') ? 1 : 0));
    percent = given.as_real(0, 1e6);
  }
  ResultsDocument older = read_results(results_file(arguments.words[1]));
  ResultsDocument newer = read_results(results_file(arguments.words[2]));
  if (arguments.has("filter")) {
    arguments.keep_matching(older.cells);
    std::erase_if(newer.cells, [&](const CellResult& cell) {
      return std::ranges::count(older.cells, cell.id, &CellResult::id) == 0;
    });
  }
  const Gate gate{percent / 100, arguments.has("allow-missing"), arguments.has("strict")};
  const Regressions regressions = find_regressions(older, newer, gate);
  fmt::print("{}", format == "json"       ? write_json(regressions, 1) + '\n'
                   : format == "markdown" ? regressions.markdown()
                                          : regressions.text(wants_colour()));
  return regressions.fails ? 1 : 0;
}

} // namespace bh::host
