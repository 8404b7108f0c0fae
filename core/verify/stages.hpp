// A stage is a run of launch groups that can be checked alone, from the tensors that a plan shows.
#pragma once

#include "step/executor.hpp"

#include <set>

namespace bh::host {

struct Stages {
  Stages(const Executor& executor, const BatchPlan& plan);

  /// The groups after which no tensor that the plan hides is still to be read. A view's result is
  /// hidden too, but follows from its inputs, as does the input of some fused activations
  /// and pools.
  std::set<std::size_t> ends;
  /// The hidden inputs of clips, each with the clip's result. That lies on the same side of the
  /// bounds, where the oracle's own value of the input might not.
  std::map<std::int32_t, std::int32_t> stand_ins;
  /// The hidden inputs of smooth activations, whose producers read only what the plan shows.
  std::set<std::int32_t> recomputed;
  /// The hidden inputs of max pools that show both results, each with its pool: see PoolSelection.
  std::map<std::int32_t, std::int32_t> pooled;
};

} // namespace bh::host
