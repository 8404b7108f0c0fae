// A launch group's place in its plan.
#pragma once

#include "loader/open_backend.hpp"

#include <set>

namespace bh::host {

using Nodes = std::set<std::int32_t>;

/// The forward groups whose by-products `nodes` read: saved statistics, pooling indices and ReLU
/// results, which a backend may also keep in forms of its own, such as a bit mask.
Nodes context_of(const CompiledPlan& plan, const Nodes& nodes);

/// The views that `nodes` read through, and those that these read through.
Nodes views_of(const CompiledPlan& plan, const Nodes& nodes);

/// Names a tensor, with the layer and the launch group that it comes from.
std::string place_in(const CompiledPlan& plan, std::int32_t tensor);

} // namespace bh::host
