#include "base/interruption.hpp"
#include "cli/commands.hpp"
#include "cli/launcher.hpp"
#include "cli/model_comparison.hpp"
#include "cli/run_subject.hpp"
#include "data/known_sets.hpp"
#include "report/console.hpp"
#include "report/files.hpp"
#include "report/terminal.hpp"
#include "results/builds.hpp"
#include "results/cell_record.hpp"
#include "scenario/cells.hpp"
#include "scenario/fingerprint.hpp"
#include "sweep/sweep.hpp"

#include <fmt/format.h>

#include <regex>
#include <sstream>

namespace bh::host {
namespace {

namespace fs = std::filesystem;

Shard apply_shard(std::vector<Cell>& cells, const Value& given) {
  std::smatch parts;
  const bool matches = std::regex_match(given.text, parts, std::regex(R"((\d{1,6})/(\d{1,6}))"));
  const std::int64_t index = matches ? std::stol(parts[1]) : 0;
  const std::int64_t count = matches ? std::stol(parts[2]) : 0;
  if (index < 1 || index > count) {
    given.fail(
        fmt::format("expected I/N with I from 1 to N, such as 1/4, not \"{}\".", given.text));
  }
  cells = shard_of(cells, index - 1, count);
  return {index, count};
}

Names notes_for(const Scenario& scenario, const Expansion& expansion, const GpuChoice& gpu) {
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
  if (gpu.is_exclusive() && std::ranges::count(expansion.cells, "cuda", &Cell::device) > 1) {
    notes.emplace_back("The GPU is in exclusive-process mode, so its cells run one at a time, and "
                       "are compared unpaired.");
  }
  return notes;
}

int exit_code(const std::vector<CellResult>& cells, bool strict) {
  const auto count = [&](CellStatus status) {
    return std::ranges::count(cells, status, &CellResult::status);
  };
  const auto acceptable = count(CellStatus::ok) + (strict ? 0 : count(CellStatus::unsupported));
  return (count(CellStatus::ok) > 0 || cells.empty()) && acceptable == std::ssize(cells) ? 0 : 1;
}

OnExisting earlier_for(const Arguments& arguments) {
  return arguments.has("retry-failed") ? OnExisting::retry
         : arguments.has("resume")     ? OnExisting::resume
         : arguments.has("force")      ? OnExisting::replace
                                       : OnExisting::refuse;
}

bool resumes(const Arguments& arguments) {
  return arguments.has("resume") || arguments.has("retry-failed");
}

fs::path folder_for(const Arguments& arguments, const std::string& scenario_name) {
  return !arguments.text_of("out").empty() ? fs::path(arguments.text_of("out"))
         : resumes(arguments)              ? newest_default_folder(scenario_name)
                                           : make_default_folder(scenario_name);
}

Names launcher_for(const Arguments& arguments, const std::vector<Cell>& cells) {
  if (!arguments.has("launcher")) {
    const auto has_ranks = [](const Cell& cell) { return cell.settings.has_collective(); };
    return std::ranges::any_of(cells, has_ranks) ? default_launcher() : Names();
  }
  std::istringstream words(arguments.text_of("launcher"));
  Names launcher(std::istream_iterator<std::string>(words), {});
  if (launcher.empty()) {
    arguments.value_of("launcher").fail("expected a command, such as mpirun.");
  }
  return launcher;
}

/// What a user should know before cells are added to those of an earlier attempt.
Names remarks_on_resuming(const ResultsDocument& results, const RunPlan& run_plan) {
  Cells cells;
  std::size_t failed = 0;
  bool unchecked = false;
  for (const CellResult& cell : results.cells) {
    cells.push_back(&cell);
    failed += !cell.ok() && cell.status != CellStatus::unsupported ? 1 : 0;
    unchecked |= cell.checksums.empty();
  }
  for (const CellResult& cell : run_plan.cells) {
    cells.push_back(&cell);
  }
  Names remarks;
  if (failed > 0) {
    remarks.push_back(fmt::format("{} of them failed, which --retry-failed runs again.", failed));
  }
  if (unchecked) {
    remarks.emplace_back("An earlier release began this run, without checksums. A change since "
                         "then to the data, a plugin or a file that a model reads goes unseen.");
  }
  std::ranges::copy(differing_builds(cells), std::back_inserter(remarks));
  return remarks;
}

void print_notes(const Names& notes, const std::vector<Cell>& cells, const Arguments& arguments) {
  for (const std::string& note : arguments.has("quiet") ? Names() : notes) {
    // What concerns a model is said once: by the report, if there is to be one.
    const auto has_it = [&](const Cell& cell) { return std::ranges::count(cell.notes, note) != 0; };
    if (arguments.has("dry-run") || std::ranges::none_of(cells, has_it)) {
      fmt::print(stderr, "{}\n", printable(note));
    }
  }
}

void print_cells(const std::vector<Cell>& cells) {
  for (const Cell& cell : cells) {
    const std::string& why = cell.why_unavailable;
    fmt::print("{}\n", printable(why.empty() ? cell.id : fmt::format("{}  ({})", cell.id, why)));
  }
}

/// Runs what the folder lacks, and reports all that it then has.
int run_into(const fs::path& folder, const RunPlan& run_plan, const Arguments& arguments,
             const std::function<void(Results&)>& sweep) {
  const bool gbench = resumes(arguments) && has_gbench_export(folder);
  Results results(folder, earlier_for(arguments), run_plan);
  const auto tell = [&](const char* what, const char* advice) {
    fmt::print(stderr, "{} {} of {} cells are done{}\n", what, results.document().cells.size(),
               run_plan.cells.size(), advice);
  };
  if (!results.document().cells.empty() && !arguments.has("quiet")) {
    tell("Resuming:", ".");
    for (const std::string& remark : remarks_on_resuming(results.document(), run_plan)) {
      fmt::print(stderr, "{}", wrapped(remark));
    }
  }
  if (!arguments.has("in-process")) {
    catch_interruptions();
  }
  try {
    sweep(results);
  } catch (const Interrupted&) {
    tell("\nInterrupted:", ". The same command with --resume runs the rest.");
  }
  results.save();
  const Overview overview(results.document());
  fmt::print("\n{}", run_plan.cells.empty()
                         ? "This shard has no cells.\n"
                         : render_terminal(overview, wants_colour(), arguments.has("details")));
  claim_folder(folder,
               earlier_for(arguments) == OnExisting::replace ? Replace::anything : Replace::own);
  write_reports(overview, folder, gbench);
  fmt::print("{}\n", folder.string());
  pass_on_interruption();
  return exit_code(results.document().cells, arguments.has("strict"));
}

} // namespace

int run_command(const Arguments& arguments) {
  if (arguments.has("force") && resumes(arguments)) {
    throw InputError(
        "--force replaces earlier results and --resume keeps them. Give one of the two.");
  }
  Catalog catalog = Catalog::discover(arguments.plugin_dirs);
  std::optional<Value> file = scenario_named(arguments.words[1], catalog);
  const GpuChoice gpu = choose_gpu(arguments, catalog);
  Names sets = arguments.sets;
  if (arguments.has("profile")) {
    sets.emplace_back("profile=true");
  }
  Console preparing(0, "", arguments.has("quiet"));
  const Scenario scenario =
      file ? read_scenario(std::move(*file), sets, gpu.why_none)
           : compare_backends_on(arguments.model(1), sets, gpu, catalog, preparing);
  Expansion expansion = expand(scenario, catalog, &preparing);
  std::vector<Cell>& cells = expansion.cells;
  arguments.keep_matching(cells);
  add_checksums(cells, catalog);
  const Names notes = notes_for(scenario, expansion, gpu);
  RunPlan run_plan;
  run_plan.environment = current_environment(arguments.command);
  run_plan.scenario = scenario.document();
  run_plan.notes = notes;
  run_plan.fingerprint = fingerprint_of(cells);
  run_plan.old_fingerprint = std::bind_front(old_fingerprint_of, cells);
  if (arguments.has("shard")) {
    run_plan.shard = apply_shard(cells, arguments.value_of("shard"));
  }
  std::ranges::for_each(cells, [&](Cell& cell) { gpu.apply_to(cell); });
  if (arguments.has("in-process") && cells.size() != 1) {
    throw InputError(fmt::format(
        "--in-process runs one cell, not {}. Pick one with --filter or --set.", cells.size()));
  }
  if (arguments.has("in-process") && cells[0].settings.ranks > 1) {
    throw InputError("--in-process runs one rank. Add --set ranks=1.");
  }

  print_notes(notes, cells, arguments);
  if (arguments.has("dry-run")) {
    print_cells(cells);
    return 0;
  }

  const SweepOptions options{.gpus = gpu.indices,
                             .in_process = arguments.has("in-process"),
                             .launcher = launcher_for(arguments, cells),
                             .exclusive = gpu.is_exclusive(),
                             .quiet = arguments.has("quiet")};
  std::ranges::transform(cells, std::back_inserter(run_plan.cells), describe_cell);
  return run_into(folder_for(arguments, scenario.name), run_plan, arguments,
                  [&](Results& results) { run_sweep(cells, catalog, options, results); });
}

} // namespace bh::host
