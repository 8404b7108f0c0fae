#pragma once

#include "scenario/resolve.hpp"

namespace bh::host {

/// Changes with the cells' order and settings, with their models' files, and with whether their
/// data was found. Plugins may be rebuilt without changing it.
std::string fingerprint_of(const std::vector<Cell>& cells);

} // namespace bh::host
