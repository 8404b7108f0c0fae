// Where each cell's time goes, in parts that mean the same for every cell of a model.
#pragma once

#include "report/overview.hpp"

namespace bh::host {

/// Milliseconds per step by name. Each list adds up to the step.
struct Breakdown {
  std::map<std::string, double> layers;
  std::map<std::string, double> ops;
};

/// The step's time less that of its parts alone: gaps between kernels, less their overlap.
inline constexpr const char* remainder_name = "(gaps, less overlap)";

/// For the cells whose launch groups were timed. Backends fuse differently, so a part is the
/// smallest set of nodes that cuts through no cell's launch group.
std::map<const Json*, Breakdown> break_down(const Cells& cells);

/// `cell` less `reference`, the largest in size first.
std::vector<std::pair<std::string, double>>
differences(const std::map<std::string, double>& cell,
            const std::map<std::string, double>& reference);

/// The layers and the ops that a launch group is known by, without the small ones folded into it.
std::pair<std::string, std::string> name_nodes(const Json& nodes);

} // namespace bh::host
