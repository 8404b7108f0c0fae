#pragma once

#include "results/document.hpp"

namespace bh::host {

enum class Detail : std::uint8_t {
  summary, ///< The longest rows, narrow enough for a terminal.
  whole
};

/// The profile tables of a cell of results.json.
std::string render_profile(const CellResult& cell, Detail detail);

} // namespace bh::host
