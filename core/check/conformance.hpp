// The conformance suite, as the host sees it. The cases run in a child.
#pragma once

#include "base/json_fields.hpp"
#include "base/progress.hpp"
#include "loader/catalog.hpp"

#include <functional>

namespace bh::host {

struct CheckRequest {
  std::string file;
  std::string kind;
  Names plugin_dirs;
  Names sets; ///< As for --set.
  bool gpu = false;
  std::int32_t gpu_index = 0;
  std::string preload = {}; ///< As in a cell.
  BH_FIELDS(file, kind, plugin_dirs, sets, gpu, gpu_index)

  /// Whether the user has named the model.
  bool sets_model() const {
    return std::ranges::any_of(sets,
                               [](const std::string& set) { return set.starts_with("model="); });
  }
};

struct CaseResult {
  std::string name; ///< "conv/fp16": a row of the table and, after a slash, a column.
  bh_status status = BH_OK;
  std::string reason = {};
};

/// Runs the cases that `choose` picks from all their names. A crash fails one case, and the rest
/// go on in a new child.
std::vector<CaseResult>
run_conformance(const CheckRequest& request,
                const std::function<std::vector<std::size_t>(const Names&)>& choose,
                Progress& progress);

/// The child's side of that.
void serve_check(Channel& channel);

} // namespace bh::host
