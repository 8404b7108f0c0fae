#pragma once

#include "input/value.hpp"
#include "results/json_fwd.hpp"

#include <memory>

namespace bh::host {

/// results.json while a run adds to it.
class Results {
public:
  /// Writes the file at once, so that a folder that cannot take it is found before any work.
  /// Throws InputError for that, and if the file exists and `overwrite` is false.
  Results(const std::filesystem::path& folder, bool overwrite, const Json& scenario,
          const Names& command, const Names& notes);
  ~Results();

  /// Adds the record of the scenario's cell `index`, works out the speed-ups anew, and replaces the
  /// file in one step.
  void add(std::size_t index, Json record);
  /// Writes a further file into the results' folder.
  void attach(const std::filesystem::path& name, const std::string& text) const;
  /// Marks the run as having reached its end.
  void finish();

  const Json& document() const { return *document_; }

private:
  void save() const;

  std::filesystem::path file_;
  std::unique_ptr<Json> document_;
  std::vector<std::size_t> indices_; // Of the cells so far, ascending.
};

/// Throws InputError if `folder` has a results.json that may not be replaced, or cannot be made.
void claim_folder(const std::filesystem::path& folder, bool overwrite);

/// results/NAME/TIMESTAMP, made anew.
std::filesystem::path make_default_folder(const std::string& scenario_name);

} // namespace bh::host
