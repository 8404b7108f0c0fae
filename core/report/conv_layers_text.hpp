#pragma once

#include "base/json_fwd.hpp"

#include <string>

namespace bh::host {

/// A table for each set of cells that timed the same convolutions, with the cells side by side.
std::string render_conv_layers(const Json& cells);

} // namespace bh::host
