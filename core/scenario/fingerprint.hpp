// Checksums that identify an experiment, wherever its files are stored.
#pragma once

#include "scenario/resolve.hpp"

namespace bh::host {

/// Gives each cell its model's checksum, and the builds of its plugins. A model's covers all that
/// it is made of: the files that it extends, or an imported graph with its weights.
void add_checksums(std::vector<Cell>& cells, Catalog& catalog);

/// `settings`, in the form that results keep, without the paths and the timeout. Those may change
/// and leave the experiment the same.
std::string portable_text(Value settings);

/// After add_checksums. Changes with the cells' order and settings, their models and their data.
/// Plugins may be rebuilt, and files moved, without changing it.
std::string fingerprint_of(const std::vector<Cell>& cells);

/// The fingerprint that release 0.1 would have stored for these cells. It covered the paths, which
/// are taken from the `stored` settings of the cells that it finished.
std::string old_fingerprint_of(const std::vector<Cell>& cells, const std::vector<Value>& stored);

} // namespace bh::host
