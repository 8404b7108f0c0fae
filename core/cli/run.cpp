#include "cli/commands.hpp"
#include "cli/gpu_choice.hpp"
#include "data/known_sets.hpp"
#include "input/shipped.hpp"
#include "input/yaml.hpp"
#include "report/files.hpp"
#include "report/terminal.hpp"
#include "results/json.hpp"
#include "run/sweep.hpp"
#include "scenario/cells.hpp"

#include <fmt/format.h>

#include <ranges>

namespace bh::host {
namespace {

namespace fs = std::filesystem;

void apply_filter(std::vector<Cell>& cells, const Arguments& arguments) {
  Names ids;
  std::ranges::transform(cells, std::back_inserter(ids), &Cell::id);
  std::vector<Cell> kept;
  for (const std::size_t index : arguments.filtered(ids)) {
    kept.push_back(std::move(cells[index]));
  }
  cells = std::move(kept);
}

Names notes_for(const Scenario& scenario, const Expansion& expansion) {
  Names notes = scenario.notes;
  notes.insert(notes.end(), expansion.notes.begin(), expansion.notes.end());
  for (const KnownSet& set : known_sets()) {
    if (std::ranges::any_of(expansion.cells, [&](const Cell& cell) {
          return cell.settings.data.name == set.name && cell.data_path.empty();
        })) {
      notes.push_back(
          fmt::format("{0} was not found, so SYNTHETIC data of the same shape stands in. Step "
                      "times hold; loss and accuracy are not {0}'s.",
                      set.title));
      notes.push_back(set.advice());
    }
  }
  if (std::ranges::any_of(expansion.cells, [](const Cell& cell) {
        return cell.settings.epochs == 0 &&
               (cell.settings.seeds > 1 || cell.settings.target_accuracy);
      })) {
    notes.emplace_back("seeds and target_accuracy do nothing where epochs is 0.");
  }
  return notes;
}

int exit_code(const Json& cells, bool strict) {
  const auto count = [&](const char* status) {
    return std::count_if(cells.begin(), cells.end(),
                         [&](const Json& cell) { return cell["status"] == status; });
  };
  const auto acceptable = count("ok") + (strict ? 0 : count("unsupported"));
  return count("ok") > 0 && acceptable == std::ssize(cells) ? 0 : 1;
}

/// Keeps a path as it was typed, for messages.
fs::path scenario_file(const std::string& word) {
  if (fs::is_regular_file(word)) {
    return word;
  }
  if (!looks_like_path(word)) {
    Names known = shipped_names("scenario");
    std::ranges::copy(named_commands() | std::views::keys, std::back_inserter(known));
    if (std::ranges::count(known, word) == 0) {
      throw InputError(fmt::format("\"{}\" is neither a scenario nor a command.{}", word,
                                   suggestion(word, known)));
    }
  }
  return find_yaml("scenario",
                   {.kind = Value::Kind::scalar, .text = word, .location = {"bench-host"}});
}

} // namespace

int run_command(const Arguments& arguments) {
  Value file = read_yaml_file(scenario_file(arguments.words[0]));
  arguments.expect(
      1, "SCENARIO [options]",
      {"set", "filter", "out", "force", "dry-run", "profile", "device", "strict", "in-process"});
  Catalog catalog = Catalog::discover(arguments.plugin_dirs);
  const GpuChoice gpu = choose_gpu(arguments, catalog);
  Names sets = arguments.sets;
  if (arguments.has("profile")) {
    sets.emplace_back("profile=true");
  }
  const Scenario scenario = read_scenario(std::move(file), sets, gpu.why_none);
  Expansion expansion = expand(scenario, catalog);
  std::vector<Cell>& cells = expansion.cells;
  apply_filter(cells, arguments);
  std::ranges::for_each(cells, [&](Cell& cell) { gpu.apply_to(cell); });
  if (arguments.has("in-process") && cells.size() != 1) {
    throw InputError(fmt::format(
        "--in-process runs one cell, not {}. Pick one with --filter or --set.", cells.size()));
  }

  const Names notes = notes_for(scenario, expansion);
  for (const std::string& note : notes) {
    fmt::print(stderr, "{}\n", printable(note));
  }
  if (arguments.has("dry-run")) {
    for (const Cell& cell : cells) {
      fmt::print("{}\n",
                 printable(cell.id + (cell.obstacle.empty() ? "" : "  (" + cell.obstacle + ")")));
    }
    return 0;
  }

  const fs::path folder = arguments.text_of("out").empty() ? make_default_folder(scenario.name)
                                                           : fs::path(arguments.text_of("out"));
  Results results(folder, arguments.has("force"), to_json(scenario.document()), arguments.command,
                  notes);
  Console console(cells.size());
  run_sweep(cells, catalog, {gpu.index, arguments.has("in-process")}, results, console);
  results.finish();
  const Overview overview(results.document());
  fmt::print("\n{}", render_terminal(overview, wants_colour()));
  write_reports(overview, folder);
  fmt::print("{}\n", folder.string());
  return exit_code(results.document()["cells"], arguments.has("strict"));
}

} // namespace bh::host
