#pragma once

#include "cli/arguments.hpp"
#include "scenario/resolve.hpp"

namespace bh::host {

struct GpuChoice {
  std::vector<std::int32_t> indices{0};
  std::string why_none; ///< Empty if a GPU is in use.

  /// Marks a cell that needs a GPU as unavailable if none is in use.
  void apply_to(Cell& cell) const {
    if (cell.why_unavailable.empty() && cell.device == "cuda" && !why_none.empty()) {
      cell.why_unavailable = "it needs a GPU (" + why_none + ")";
    }
  }
};

/// By --device.
GpuChoice choose_gpu(const Arguments& arguments, const Catalog& catalog);

} // namespace bh::host
