#pragma once

#include "graph/imported_model.hpp"
#include "scenario/settings.hpp"

namespace bh::host {

/// A convolutional network whose batch norm was folded away diverges within a few steps at a usual
/// learning rate. Where it is only timed, this lowers the optimizer's `lr`, and returns a note that
/// says so.
Names lower_timing_rate(const ImportedModel& model, Settings& settings);

} // namespace bh::host
