// The only code that touches the network.
#pragma once

#include "data/known_sets.hpp"

namespace bh::host {

/// Downloads the set's missing files from `set.site` into `root`, and returns the set's folder. A
/// download is renamed into place only if its checksum is right. An existing file with a wrong
/// checksum is an InputError, unless `replace` is set.
std::filesystem::path fetch(const KnownSet& set, const std::filesystem::path& root, bool replace);

} // namespace bh::host
