#pragma once

#include "common/planning/launch.hpp"

namespace bh::planning {

/// Runs a launch for each fusion, in order and out of one workspace. Those that may overlap run on
/// `side`, unless that is null. `flags` are the plan's BH_PLAN_ flags.
std::unique_ptr<Plan> make_plan(Graph graph, const std::vector<Fusion>& fusions,
                                std::vector<Launch> launches, cudaStream_t side,
                                std::uint32_t flags);

} // namespace bh::planning
