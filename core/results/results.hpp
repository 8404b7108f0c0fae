#pragma once

#include "base/value.hpp"
#include "results/folder.hpp"

#include <algorithm>
#include <chrono>
#include <functional>
#include <memory>

namespace bh::host {

/// What a run sets out to do.
struct RunPlan {
  const Json& cells; ///< In order, each as far as it is known before it runs.
  /// The `scenario`, `notes` and `fingerprint` of results.json, and any `shard`.
  const Json& facts;
  Names command = {};
  /// The fingerprint that release 0.1 would have stored in these results, if they are of this run.
  std::function<std::string(const Json& results)> old_fingerprint = {};
};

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
  ~Results();

  bool has(std::size_t index) const { return std::ranges::binary_search(indices_, index); }
  /// Adds the record of the plan's cell `index`. It is on the disk when this returns.
  void add(std::size_t index, Json record);
  /// Writes a further file into the results' folder.
  void attach(const std::filesystem::path& name, const std::string& text) const;
  /// Works out the speed-ups, and replaces the file in one step.
  void save();

  const Json& document() const { return *document_; }

private:
  void resume(const RunPlan& run_plan, bool retry);

  std::filesystem::path file_;
  FolderLock lock_;
  std::unique_ptr<Json> document_;
  std::size_t cell_count_;
  std::vector<std::size_t> indices_; // Of the cells so far, ascending.
  std::chrono::steady_clock::time_point next_save_;
};

} // namespace bh::host
