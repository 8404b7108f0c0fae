#include "cli/commands.hpp"
#include "report/files.hpp"
#include "report/regressions.hpp"
#include "report/terminal.hpp"
#include "results/comparisons.hpp"
#include "results/json.hpp"
#include "results/replace_file.hpp"
#include "results/results.hpp"
#include "results/stored.hpp"

#include <fmt/format.h>

namespace bh::host {
namespace {

namespace fs = std::filesystem;

/// A profile's files stay where they are, and are named from the results' folder.
void rebase_profiles(Json& results, const fs::path& from, const fs::path& to) {
  for (Json& cell : results["cells"]) {
    for (const char* key : {"text", "trace"}) {
      if (cell.contains("profile")) {
        Json& name = cell["profile"][key];
        name = fs::proximate(from / name.get<std::string>(), to).string();
      }
    }
  }
}

fs::path folder_of(const std::string& word) {
  const fs::path folder = results_file(word).parent_path();
  return folder.empty() ? "." : folder;
}

Names ids_of(const Json& cells) {
  Names ids;
  std::ranges::transform(cells, std::back_inserter(ids),
                         [](const Json& cell) { return cell["id"]; });
  return ids;
}

void keep_matching(Json& cells, const Arguments& arguments) {
  Json kept = Json::array();
  for (const std::size_t index : arguments.filtered(ids_of(cells))) {
    kept.push_back(std::move(cells[index]));
  }
  cells = std::move(kept);
  add_comparisons(cells);
}

} // namespace

int report_command(const Arguments& arguments) {
  arguments.expect(std::max<std::size_t>(arguments.words.size(), 2),
                   "report RESULTS... [--out DIR] [--filter REGEX] [--export gbench]",
                   {"out", "force", "filter", "export"});
  if (arguments.has("export")) {
    arguments.value_of("export").as_choice({"gbench"});
  }
  const Names words(arguments.words.begin() + 1, arguments.words.end());
  std::vector<Json> documents;
  std::ranges::transform(words, std::back_inserter(documents),
                         [](const std::string& word) { return read_results(results_file(word)); });
  if (arguments.has("filter")) { // Before any folder is made, in case it matches nothing.
    Names ids;
    for (const Json& document : documents) {
      std::ranges::copy(ids_of(document["cells"]), std::back_inserter(ids));
    }
    arguments.filtered(ids);
  }

  // A selection or a union is a new set of results, with a results.json of its own. So is a file
  // of another name, whose folder may hold anything.
  const bool is_new =
      words.size() > 1 || arguments.has("filter") ||
      (!arguments.has("out") && results_file(words[0]).filename() != "results.json");
  const fs::path folder = arguments.has("out") ? fs::path(arguments.text_of("out"))
                          : is_new             ? make_default_folder("report")
                                               : folder_of(words[0]);
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (std::error_code absent;
        is_new && fs::equivalent(results_file(words[i]), folder / "results.json", absent)) {
      throw InputError(fmt::format(
          "that would replace {}, which it is made from. Name another folder with --out.",
          results_file(words[i]).string()));
    }
    rebase_profiles(documents[i], folder_of(words[i]), folder);
  }
  std::error_code absent;
  claim_folder(folder, arguments.has("force") ||
                           (!is_new && fs::equivalent(folder_of(words[0]), folder, absent)));
  Json results = words.size() > 1 ? join_results(documents) : std::move(documents[0]);
  if (arguments.has("filter")) {
    keep_matching(results["cells"], arguments);
  }
  if (is_new) {
    replace_file(folder / "results.json", to_text(results, 1) + '\n');
  }
  const Overview overview(results);
  write_reports(overview, folder, arguments.has("export"));
  fmt::print("{}{}\n", render_terminal(overview, wants_colour()), folder.string());
  return 0;
}

int compare_command(const Arguments& arguments) {
  arguments.expect(3, "compare OLD NEW [--threshold PCT]", {"threshold"});
  double percent = 5;
  if (arguments.has("threshold")) {
    Value given = arguments.value_of("threshold");
    given.text.erase(given.text.size() - (given.text.ends_with('%') ? 1 : 0));
    percent = given.as_real(0, 1e6);
  }
  const Json older = read_results(results_file(arguments.words[1]));
  const Json newer = read_results(results_file(arguments.words[2]));
  const Regressions regressions = find_regressions(older, newer, percent / 100, wants_colour());
  fmt::print("{}", regressions.text);
  return regressions.found ? 1 : 0;
}

} // namespace bh::host
