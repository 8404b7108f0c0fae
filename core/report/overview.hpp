// A results file as every report sees it: cells in groups, and names that tell them apart.
#pragma once

#include "report/text.hpp"
#include "results/document.hpp"

#include <map>

namespace bh::host {

template <class T> double or_nan(const std::optional<T>& figure) {
  return figure ? static_cast<double>(*figure) : NAN;
}

/// Empty if `holder` is, or if that member is an empty optional.
template <class Holder, class T>
auto member_of(const std::optional<Holder>& holder, T Holder::* member) {
  return holder ? std::optional((*holder).*member) : std::nullopt;
}

/// Gets one figure from a cell, if it has it.
using Figure = std::function<std::optional<double>(const CellResult&)>;

template <class Holder, class T>
Figure figure_in(std::optional<Holder> CellResult::* holder, T Holder::* member) {
  return [=](const CellResult& cell) { return member_of(cell.*holder, member); };
}

/// Cells that do the same work.
struct CellGroup {
  std::string title; ///< What sets it apart from the other groups; empty if there are none.
  Cells cells;
};

/// It borrows from `results`.
class Overview {
public:
  explicit Overview(const ResultsDocument& results);

  const ResultsDocument& results() const { return results_; }
  const Cells& cells() const { return cells_; }
  const std::vector<CellGroup>& groups() const { return groups_; }
  std::string name() const;
  /// What all cells have in common, and where they ran.
  std::string subtitle() const;

  /// The settings that vary within a group, and a cell's values for them.
  const Row& axes() const { return axes_; }
  Row labels(const CellResult& cell) const;
  /// Tells a cell from the others of its group; `without` leaves an axis out.
  std::string name_of(const CellResult& cell, const std::string& without = "") const;
  /// Tells it from all others.
  std::string full_name_of(const CellResult& cell) const;

  /// The cell that `cell` is compared with, or null.
  const CellResult* reference_of(const CellResult& cell, Reference kind) const;
  /// The place of its backend among all, which decides its colour.
  std::size_t series_of(const CellResult& cell) const;

private:
  void choose_axes();

  const ResultsDocument& results_;
  Cells cells_;
  std::vector<CellGroup> groups_;
  Row axes_;
  Row group_axes_;
  std::map<std::pair<std::string, std::string>, const CellResult*> by_id_; // And by run.
  std::map<std::string, std::size_t> series_;
};

} // namespace bh::host
