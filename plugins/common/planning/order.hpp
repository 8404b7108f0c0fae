#pragma once

#include "common/planning/fusion.hpp"

namespace bh::planning {

/// Whether it only casts a parameter, as at O1 where no optimizer keeps a half copy.
bool casts_parameter(const Graph& graph, const Fusion& fusion);

/// Puts those casts first, to run ahead of their readers. Puts last each weight gradient that is
/// far larger than its inputs and whose memory is spare until then, as a classifier's is.
std::vector<Fusion> reorder(const Graph& graph, const std::vector<Fusion>& fusions);

} // namespace bh::planning
