// The builds of the plugins that cells ran with, and the contents of their models and data.
#pragma once

#include "results/document.hpp"

namespace bh::host {

/// Such as "backend plugin onednn": "1.0, checksum 89abcdef". Empty for a cell that recorded none.
std::map<std::string, std::string> builds_of(const CellResult& cell);

/// A sentence for each plugin, model or data set that was not the same for all of `cells`.
std::vector<std::string> differing_builds(const Cells& cells);

} // namespace bh::host
