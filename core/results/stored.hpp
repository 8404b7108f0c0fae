// Results that an earlier run left.
#pragma once

#include "base/json_fwd.hpp"

#include <filesystem>
#include <vector>

namespace bh::host {

/// `path` itself, or the results.json in that folder.
std::filesystem::path results_file(const std::filesystem::path& path);

/// Throws InputError unless it is a results file that every report can read.
Json read_results(const std::filesystem::path& file);

/// One document with the cells of all. Each cell names its entry of `runs`, and a run that is
/// given twice counts once.
Json join_results(const std::vector<Json>& documents);

} // namespace bh::host
