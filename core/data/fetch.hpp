// The only code that touches the network.
#pragma once

#include "data/known_sets.hpp"

namespace bh::host {

/// Downloads the set's files from `set.site` to below `root`, unless they are there and whole, and
/// returns the folder that then holds the set. A file gets its name only once its checksum is
/// right. One that is in the way is an InputError, unless `replace`.
std::filesystem::path fetch(const KnownSet& set, const std::filesystem::path& root, bool replace);

} // namespace bh::host
