// The folder that a results.json shares with the reports and profiles that belong to it.
#pragma once

#include "results/document.hpp"

#include <dirent.h>

#include <cstdint>
#include <filesystem>
#include <memory>

namespace bh::host {

/// Which files may be replaced, of those that have the name of a result.
enum class Replace : std::uint8_t {
  nothing,
  own, ///< Those that bench-host wrote, where the folder's results are of this very run.
  anything
};

/// Makes the folder. Throws InputError if it cannot, or if a file in it would be lost. `gbench`
/// says that gbench.json will be written too.
void claim_folder(const std::filesystem::path& folder, Replace replace, bool gbench = false);

/// Removes the reports, and the profiles that no cell of `results` names. This comes before
/// results.json is replaced, so that a killed run never leaves it beside the reports of another.
void remove_reports(const std::filesystem::path& folder, const ResultsDocument& results);

/// The files in `subfolder` whose names match a regular expression, relative to `folder`.
Names files_matching(const std::filesystem::path& folder, const std::filesystem::path& subfolder,
                     const char* pattern);

/// Whether the folder has a gbench.json that bench-host wrote.
bool has_gbench_export(const std::filesystem::path& folder);

/// Keeps other runs out of a folder while it lives.
class FolderLock {
public:
  /// Throws InputError if another run has the folder.
  explicit FolderLock(const std::filesystem::path& folder);

private:
  struct Closer {
    void operator()(DIR* folder) const { closedir(folder); }
  };

  std::unique_ptr<DIR, Closer> folder_;
};

[[noreturn]] void refuse_folder(const std::filesystem::path& folder, const std::error_code& error);

/// results/NAME/TIMESTAMP, made anew.
std::filesystem::path make_default_folder(const std::string& scenario_name);

/// The last of those that has results. Throws InputError if none has.
std::filesystem::path newest_default_folder(const std::string& scenario_name);

} // namespace bh::host
