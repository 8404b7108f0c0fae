#include "results/results.hpp"

#include "base/files.hpp"
#include "results/comparisons.hpp"
#include "results/resume.hpp"
#include "results/stored.hpp"
#include "results/weights_files.hpp"

#include <fmt/chrono.h>
#include <sys/utsname.h>

#include <thread>

namespace bh::host {

namespace fs = std::filesystem;

Environment current_environment(const Names& command) {
  utsname system{};
  uname(&system);
  return {BH_VERSION,
          fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(std::time(nullptr))),
          command,
          fmt::format("{} {} {}", system.sysname, system.release, system.machine),
          std::thread::hardware_concurrency(),
          __VERSION__};
}

Results::Results(const fs::path& folder, OnExisting earlier, const RunPlan& run_plan)
    : file_(folder / "results.json"), lock_(folder), document_(run_plan),
      cell_count_(run_plan.cells.size()) {
  document_.cells.clear();
  try {
    const bool resumes =
        (earlier == OnExisting::resume || earlier == OnExisting::retry) && fs::exists(file_);
    require_weights_outside(folder, run_plan);
    claim_folder(folder, resumes                          ? Replace::own
                         : earlier == OnExisting::replace ? Replace::anything
                                                          : Replace::nothing);
    if (resumes) {
      resume(run_plan, earlier == OnExisting::retry);
    } else {
      remove_journal(file_);
    }
    remove_reports(folder, document_);
    save();
  } catch (const std::system_error& error) {
    refuse_folder(folder, error.code());
  }
}

void Results::resume(const RunPlan& run_plan, bool retry) {
  ResultsDocument stored = read_results(file_);
  if (const std::string change = change_since(stored, run_plan); !change.empty()) {
    throw InputError(
        fmt::format("cannot resume {}: {}. Start anew in another folder, or with --force.",
                    file_.parent_path().string(), change));
  }
  document_.notes = stored.notes;
  for (auto& [index, cell] : finished_cells(stored, run_plan)) {
    if (!retry || cell.ok()) {
      indices_.push_back(index);
      document_.cells.push_back(std::move(cell));
    } else if (cell.status == CellStatus::wrong) { // A race may pass the second time.
      document_.notes.push_back(
          fmt::format("{} was run again after it was found wrong: {}", cell.id, cell.reason));
    }
  }
  document_.environment = stored.environment;
  // Shards are joined by fingerprint, and release 0.1 may have started the other shards too.
  if (has_old_fingerprint(stored)) {
    document_.fingerprint = stored.fingerprint;
  }
}

void Results::add(std::size_t index, CellResult record) {
  settle_weights(folder(), index, record);
  const auto place = indices_.insert(std::ranges::upper_bound(indices_, index), index);
  std::vector<CellResult>& cells = document_.cells;
  const auto added = cells.insert(cells.begin() + (place - indices_.begin()), std::move(record));
  if (std::chrono::steady_clock::now() >= next_save_) {
    save();
  } else {
    append_to_journal(file_, *added);
  }
}

void Results::attach(const fs::path& name, const std::string& text) const {
  const fs::path path = file_.parent_path() / name;
  fs::create_directories(path.parent_path());
  replace_file(path, text);
}

void Results::save() {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  document_.complete = indices_.size() == cell_count_;
  add_comparisons(document_.cells);
  const std::string text = results_text(document_);
  replace_file(file_, text);
  remove_journal(file_);
  // Once the file is large, rewriting it takes at most a twentieth of the run.
  constexpr std::size_t small_bytes = 1 << 20;
  next_save_ = text.size() > small_bytes ? start + 20 * (Clock::now() - start) : start;
}

} // namespace bh::host
