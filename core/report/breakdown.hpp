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
/// smallest set of nodes that splits no cell's launch group.
std::map<const CellResult*, Breakdown> break_down(const Cells& cells);

/// A phase's share of the timed step. NaN if the cell has none, or if its phases were disturbed:
/// results of release 0.1 hold them as they were measured, often in a single step.
double phase_share(const CellResult& cell, Phase phase);
bool has_disturbed_phases(const CellResult& cell);

/// The cell's ceilings, raised to its fastest launch group. NaN if it has none.
Ceilings ceilings_of(const CellResult& cell);

/// `cell` less `reference`, the largest in size first.
std::vector<std::pair<std::string, double>>
differences(const std::map<std::string, double>& cell,
            const std::map<std::string, double>& reference);

/// The layers and the ops that name a launch group, without the small ops that are fused into it.
std::pair<std::string, std::string> name_nodes(const std::vector<NodeName>& nodes);

} // namespace bh::host
