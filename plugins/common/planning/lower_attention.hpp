// Products of activations, which run on the project's own kernels in every GPU backend.
#pragma once

#include "common/planning/launch.hpp"

namespace bh::planning {

/// `attention` or `attention_backward`.
Launch lower_attention(Lowering& lowering, const Fusion& fusion);
Launch lower_matmul(Lowering& lowering, const Fusion& fusion);

} // namespace bh::planning
