#pragma once

#include "input/value.hpp"
#include "results/json_fwd.hpp"

#include <memory>
#include <set>

namespace bh::host {

/// results.json while a run adds to it.
class Results {
public:
  /// Writes the file at once, so that a folder that cannot take it is found before any work.
  /// Throws InputError for that, and if the file exists and `overwrite` is false.
  Results(const std::filesystem::path& folder, bool overwrite, const Json& scenario,
          const Names& command, const Names& notes);
  ~Results();

  /// Adds a cell's record, works out the speed-ups anew, and replaces the file in one step.
  void add(Json record, bool preferred_baseline);
  /// Writes a further file into the results' folder.
  void attach(const std::filesystem::path& name, const std::string& text) const;
  /// Marks the run as having reached its end.
  void finish();

  const Json& document() const { return *document_; }

private:
  void save() const;

  std::filesystem::path file_;
  std::unique_ptr<Json> document_;
  std::set<std::string> preferred_;
};

/// results/NAME/TIMESTAMP, made anew.
std::filesystem::path make_default_folder(const std::string& scenario_name);

/// Sets `baseline`, `speedup` and `speedup_over_tf32` on the cells that have earned them.
void compute_speedups(Json& cells, const std::set<std::string>& preferred_baselines);

} // namespace bh::host
