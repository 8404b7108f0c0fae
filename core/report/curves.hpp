// Cells along a numeric axis, such as the batch.
#pragma once

#include "report/overview.hpp"

namespace bh::host {

/// Cells that differ only in their place on the axis.
struct Curve {
  std::string name; ///< What sets it apart from the others of its set; may be empty.
  std::string work; ///< Equal for curves whose points do the same work.
  Cells cells = {}; ///< From the lowest place up. At least two have a speed.
};

/// The curves of one model and task along one axis.
struct CurveSet {
  std::string axis;
  std::string title; ///< The model or the task, if there are several.
  std::vector<Curve> curves = {};
};

/// For each numeric axis whose curves hold at least half of the cells. The main axis, which has the
/// longest curve, comes first.
std::vector<CurveSet> curve_sets(const Overview& overview);

/// A cell's place on an axis: for the input, its number of elements. Nothing if it has no number.
std::optional<double> place_on(const CellResult& cell, const std::string& axis);
/// Its value there, as in "64" or "3x32x32".
std::string place_text(const CellResult& cell, const std::string& axis);

/// For each cell of the main axis's curves, the cell of its curve with the highest throughput.
std::map<const CellResult*, const CellResult*> best_points(const std::vector<CurveSet>& sets);

/// Names the best point on the main axis, for each piece of work.
Row best_point_sentences(const std::vector<CurveSet>& sets);

} // namespace bh::host
