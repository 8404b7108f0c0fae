// The cells that the setting `op` stands for.
#pragma once

#include "scenario/resolve.hpp"

namespace bh::host {

struct OpCells {
  std::vector<Cell> cells = {};
  std::string fault = {}; ///< Why there are none: the settings contradict each other.
};

/// One cell for the op, or one for each of its shapes in the model. Where the backend has a `rest`,
/// that backend gets the same cells by itself, and with a model both also get its whole step.
/// `settings` are complete but not resolved, and were read from `given`.
OpCells op_cells(const Settings& settings, const Value& given, Resolver& resolver);

} // namespace bh::host
