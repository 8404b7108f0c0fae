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

/// A phase's share of the timed step, in milliseconds. NaN if the cell has none, or if its phases
/// were disturbed: results of release 0.1 hold them as they were measured, often in a single step.
double phase_ms(const Json& cell, const std::string& phase);
bool has_disturbed_phases(const Json& cell);

/// The FLOPs per second of the cell's ceiling, or of its fastest launch group if that is more.
double flop_ceiling(const Json& cell);

/// `cell` less `reference`, the largest in size first.
std::vector<std::pair<std::string, double>>
differences(const std::map<std::string, double>& cell,
            const std::map<std::string, double>& reference);

/// The layers and the ops that a launch group is known by, without the small ones folded into it.
std::pair<std::string, std::string> name_nodes(const Json& nodes);

} // namespace bh::host
