#pragma once

#include "common/planning/launch.hpp"

namespace bh::custom {

/// Gives the engine what was fused with its product as a tail, and runs the rest after it.
planning::Launch lower_product(planning::Lowering& lowering, const planning::Fusion& fusion);

} // namespace bh::custom
