// What tells one experiment from another, wherever its files lie.
#pragma once

#include "scenario/resolve.hpp"

namespace bh::host {

/// Gives each cell its model's checksum, and the builds of its plugins. A model's covers all that
/// it is made of: the files that it extends, or an imported graph with its weights.
void add_checksums(std::vector<Cell>& cells, Catalog& catalog);

/// `settings`, in the form that results keep, without the paths and the timeout. Those may change
/// and leave the experiment the same.
std::string portable_text(Json settings);

/// After add_checksums. Changes with the cells' order and settings, their models and their data.
/// Plugins may be rebuilt, and files moved, without changing it.
std::string fingerprint_of(const std::vector<Cell>& cells);

/// What release 0.1 would have stored in `results` for these cells. That covered the paths, so the
/// cells in `results` show where the files were.
std::string old_fingerprint_of(const std::vector<Cell>& cells, const Json& results);

} // namespace bh::host
