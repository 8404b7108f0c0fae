// A results file as every report sees it: cells in groups, and names that tell them apart.
#pragma once

#include "base/json_fwd.hpp"
#include "report/text.hpp"

#include <map>

namespace bh::host {

using Cells = std::vector<const Json*>;

/// NaN, or empty, where `pointer` leads to nothing of that type.
double number_at(const Json& json, const std::string& pointer);
std::string text_at(const Json& json, const std::string& pointer);
/// An empty list where it leads to none.
const Json& list_at(const Json& json, const std::string& pointer);

/// Cells that do the same work.
struct CellGroup {
  std::string title; ///< What sets it apart from the other groups; empty if there are none.
  Cells cells;
};

/// It borrows from `results`.
class Overview {
public:
  explicit Overview(const Json& results);

  const Json& results() const { return results_; }
  const Cells& cells() const { return cells_; }
  const std::vector<CellGroup>& groups() const { return groups_; }
  std::string name() const;
  /// What all cells have in common, and where they ran.
  std::string subtitle() const;

  /// The settings that vary within a group, and a cell's values for them.
  const Row& axes() const { return axes_; }
  Row labels(const Json& cell) const;
  /// Tells a cell from the others of its group; `without` leaves an axis out.
  std::string name_of(const Json& cell, const std::string& without = "") const;
  /// Tells it from all others.
  std::string full_name_of(const Json& cell) const;

  /// The cell that `cell` is held against, by a key of its `versus`, or null.
  const Json* reference_of(const Json& cell, const std::string& kind) const;
  /// The place of its backend among all, which decides its colour.
  std::size_t series_of(const Json& cell) const;

private:
  void choose_axes();

  const Json& results_;
  Cells cells_;
  std::vector<CellGroup> groups_;
  Row axes_;
  Row group_axes_;
  std::map<std::pair<std::string, std::string>, const Json*> by_id_; // And by run.
  std::map<std::string, std::size_t> series_;
};

} // namespace bh::host
