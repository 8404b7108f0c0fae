#pragma once

#include "input/value.hpp"
#include "results/json_fwd.hpp"

#include <dirent.h>

#include <algorithm>
#include <chrono>
#include <memory>

namespace bh::host {

/// What a run sets out to do.
struct Agenda {
  Names ids; ///< Of its cells, in order.
  const Json&
      facts; ///< The `scenario`, `notes` and `fingerprint` of results.json, and any `shard`.
  Names command = {};
};

/// What to do where the folder already has results.
enum class Earlier : std::uint8_t { refuse, replace, resume };

/// results.json while a run adds to it. No other run can have the folder meanwhile.
class Results {
public:
  /// Writes the file at once, so that a folder that cannot take it is found before any work.
  /// Throws InputError for that, and for earlier results that it may not replace or cannot resume.
  Results(const std::filesystem::path& folder, Earlier earlier, const Agenda& agenda);
  ~Results();

  bool has(std::size_t index) const { return std::ranges::binary_search(indices_, index); }
  /// Adds the record of the agenda's cell `index`. It is on the disk when this returns.
  void add(std::size_t index, Json record);
  /// Writes a further file into the results' folder.
  void attach(const std::filesystem::path& name, const std::string& text) const;
  /// Works out the speed-ups, and replaces the file in one step.
  void save();

  const Json& document() const { return *document_; }

private:
  struct Unlocker {
    void operator()(DIR* folder) const { closedir(folder); }
  };

  void resume(const Agenda& agenda);

  std::filesystem::path file_;
  std::unique_ptr<DIR, Unlocker> lock_;
  std::unique_ptr<Json> document_;
  std::size_t cell_count_;
  std::vector<std::size_t> indices_; // Of the cells so far, ascending.
  std::chrono::steady_clock::time_point next_save_;
};

/// Throws InputError if `folder` has a results.json that may not be replaced, or cannot be made.
void claim_folder(const std::filesystem::path& folder, bool overwrite);

/// results/NAME/TIMESTAMP, made anew.
std::filesystem::path make_default_folder(const std::string& scenario_name);

/// The last of those that has results. Throws InputError if none has.
std::filesystem::path newest_default_folder(const std::string& scenario_name);

} // namespace bh::host
