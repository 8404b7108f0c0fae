#include "base/json.hpp"
#include "check/plugin_under_test.hpp"
#include "cli/commands.hpp"
#include "cli/gpu_choice.hpp"
#include "report/console.hpp"
#include "report/provenance.hpp"
#include "report/terminal.hpp"

#include <fmt/format.h>

namespace bh::host {
namespace {

/// All that are called `word`, one for each kind and device; or those in that file.
std::vector<PluginEntry> plugins_named(const std::string& word, Catalog& catalog) {
  std::vector<PluginEntry> found;
  if (word.find('/') != std::string::npos || word.ends_with(".so")) {
    if (std::error_code unreadable; !std::filesystem::is_regular_file(word, unreadable)) {
      throw InputError(fmt::format("there is no file {}.", word));
    }
    std::ranges::copy(probe_plugins({std::filesystem::absolute(word)}), std::back_inserter(found));
    return found;
  }
  std::set<std::string> known;
  for (const PluginEntry& entry : catalog.entries()) {
    known.insert(entry.name);
    if (entry.name == word && catalog.find(entry.kind, word, entry.device) == &entry) {
      found.push_back(entry);
    }
  }
  if (found.empty()) {
    throw InputError(fmt::format("there is no plugin \"{}\".{}", word,
                                 suggestion(word, {known.begin(), known.end()})));
  }
  return found;
}

/// A Python file stands for the backend `python` with that file.
Names settings_for(const std::string& word) {
  if (!word.ends_with(".py")) {
    return {};
  }
  if (std::error_code unreadable; !std::filesystem::is_regular_file(word, unreadable)) {
    throw InputError(fmt::format("there is no file {}.", word));
  }
  return {"backend.file=" + to_line(std::filesystem::absolute(word).string())};
}

/// A table of the cases with a column for each precision, and one of the others.
std::array<Table, 2> support_tables(const std::vector<CaseResult>& results) {
  const Row precisions{"fp32", "tf32", "fp16", "bf16"};
  std::array tables{Table{{"case", precisions[0], precisions[1], precisions[2], precisions[3]}},
                    Table{{"case", "result"}}};
  for (const CaseResult& result : results) {
    const std::size_t slash = result.name.find('/');
    Table& table = tables.at(slash != std::string::npos ? 0 : 1);
    const std::string row = result.name.substr(0, slash);
    if (table.empty() || table.sections[0].lines.back()[0].text != row) {
      table.add("", {row}, Line(table.titles.size() - 1));
    }
    const auto column =
        slash != std::string::npos
            ? std::ranges::find(precisions, result.name.substr(slash + 1)) - precisions.begin()
            : 0;
    table.sections[0].lines.back().at(1 + column) =
        result.status == BH_OK            ? Entry{"ok", NAN, Tone::good}
        : result.status == BH_UNSUPPORTED ? Entry{"-", NAN, Tone::faint}
                                          : Entry{"FAILED", NAN, Tone::bad};
  }
  return tables;
}

/// Returns whether it passed.
bool report_check(const std::vector<CaseResult>& results, const Arguments& arguments) {
  for (const Table& table : support_tables(results)) {
    fmt::print("{}", render_table(table, wants_colour()));
  }
  std::map<bh_status, std::size_t> counts;
  for (const CaseResult& result : results) {
    ++counts[result.status];
    if (result.status != BH_OK && result.status != BH_UNSUPPORTED) {
      fmt::print("{}  {}\n\n", wrapped(result.name + ": " + result.reason),
                 printable(command_for(arguments.command, result.name)));
    }
  }
  const std::size_t failed = results.size() - counts[BH_OK] - counts[BH_UNSUPPORTED];
  fmt::print("{} passed, {} not supported (-), {} failed.\n", counts[BH_OK], counts[BH_UNSUPPORTED],
             failed);
  return failed == 0;
}

} // namespace

int check_command(const Arguments& arguments) {
  Catalog catalog = Catalog::discover(arguments.plugin_dirs);
  const GpuChoice gpu = choose_gpu(arguments, catalog);
  bool checked = false;
  bool passed = true;
  const std::string& word = arguments.words[1];
  Names sets = settings_for(word);
  const bool of_kernels = !sets.empty();
  sets.insert(sets.end(), arguments.sets.begin(), arguments.sets.end());
  for (const PluginEntry& entry : plugins_named(of_kernels ? "python" : word, catalog)) {
    fmt::print("{}{}", checked ? "\n" : "",
               wrapped(fmt::format("{} ({})", entry.name, of_kernels ? word : entry.file)));
    CheckRequest request{entry.file,
                         entry.kind,
                         {arguments.plugin_dirs.begin(), arguments.plugin_dirs.end()},
                         sets,
                         gpu.why_none.empty(),
                         gpu.indices[0]};
    // A framework may be able to run with the options that --set gives it.
    std::string why_unavailable =
        entry.framework && !arguments.sets.empty() ? "" : catalog.why_unavailable(entry);
    why_unavailable =
        why_unavailable.empty() && entry.device == "cuda" ? gpu.why_none : why_unavailable;
    if (entry.partial) {
      const Cell cell = cell_to_check(request, catalog);
      why_unavailable = cell.why_unavailable;
      request.preload = cell.preload;
    }
    if (!why_unavailable.empty()) {
      fmt::print("{}", wrapped("Not checked, since it cannot run here: " + why_unavailable));
      continue;
    }
    fmt::print("\n");
    std::fflush(stdout);
    Console console(0);
    const std::vector<CaseResult> results =
        run_conformance(request, std::bind_front(&Arguments::filtered, arguments), console);
    console.clear();
    passed &= report_check(results, arguments);
    checked = true;
  }
  return checked && passed ? 0 : 1;
}

} // namespace bh::host
