#pragma once

#include "base/value.hpp"

namespace bh::host {

/// The standard output of a short command. Empty if it cannot be started, fails, or is silent for
/// half a minute.
Names lines_printed_by(const Names& command);

} // namespace bh::host
