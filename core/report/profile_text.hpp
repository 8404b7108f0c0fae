// Profiles and convolution timings as text.
#pragma once

#include "report/text.hpp"
#include "results/document.hpp"

namespace bh::host {

/// The profile tables of a cell of results.json.
std::string render_profile(const CellResult& cell, Detail detail);

/// A table for each set of cells that timed the same convolutions, with the cells side by side.
std::string render_conv_layers(const std::vector<CellResult>& cells);

} // namespace bh::host
