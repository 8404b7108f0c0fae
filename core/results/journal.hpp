// Rewriting a large results.json after every cell would take longer and longer. Between rewrites,
// finished cells are appended to a journal beside it, one line each.
#pragma once

#include "base/json_fwd.hpp"

#include <filesystem>

namespace bh::host {

/// All three take the path of results.json.
void append_to_journal(const std::filesystem::path& file, const Json& record);
void remove_journal(const std::filesystem::path& file);
/// Appends the journal's records that `cells` lacks. A line that was cut short is left out.
void add_journal(const std::filesystem::path& file, Json& cells);

} // namespace bh::host
