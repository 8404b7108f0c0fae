#pragma once

#include "results/document.hpp"

namespace bh::host {

/// A table for each set of cells that timed the same convolutions, with the cells side by side.
std::string render_conv_layers(const std::vector<CellResult>& cells);

} // namespace bh::host
