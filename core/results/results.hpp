#pragma once

#include "results/folder.hpp"

#include <algorithm>
#include <chrono>
#include <functional>

namespace bh::host {

/// The document that a run sets out to make, with its cells as describe_cell gives them.
struct RunPlan : ResultsDocument {
  /// The fingerprint that release 0.1 would have stored for this run, given its stored settings.
  std::function<std::string(const std::vector<Value>&)> old_fingerprint = {};
};

/// This machine and this build, now.
Environment current_environment(const Names& command);

/// What to do where the folder already has results. `retry` resumes, but keeps only the cells that
/// are ok.
enum class OnExisting : std::uint8_t { refuse, replace, resume, retry };

/// results.json while a run adds to it. No other run can have the folder meanwhile.
class Results {
public:
  /// Writes the file at once, so that a folder that cannot take it is found before any work.
  /// Throws InputError for that, and for files that it may not replace or results that it cannot
  /// resume.
  Results(const std::filesystem::path& folder, OnExisting earlier, const RunPlan& run_plan);

  bool has(std::size_t index) const { return std::ranges::binary_search(indices_, index); }
  /// Adds the result of the plan's cell `index`. It is on the disk when this returns.
  void add(std::size_t index, CellResult record);
  /// Writes a further file into the results' folder.
  void attach(const std::filesystem::path& name, const std::string& text) const;
  /// Works out the speed-ups, and replaces the file in one step.
  void save();

  std::filesystem::path folder() const { return file_.parent_path(); }
  const ResultsDocument& document() const { return document_; }

private:
  void resume(const RunPlan& run_plan, bool retry);

  std::filesystem::path file_;
  FolderLock lock_;
  ResultsDocument document_;
  std::size_t cell_count_;
  std::vector<std::size_t> indices_; // Of the cells so far, ascending.
  std::chrono::steady_clock::time_point next_save_;
};

} // namespace bh::host
