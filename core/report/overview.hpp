// A results file as every report sees it: cells in groups, and names that tell them apart.
#pragma once

#include "report/axes.hpp"
#include "report/table.hpp"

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

  const Axes& all_axes() const { return axes_; }
  /// The axes that vary only from group to group, and those that vary within one.
  const Row& outer_axes() const { return outer_; }
  const Row& inner_axes() const { return inner_; }
  /// A table with a column for each axis, and then for each of `figures`.
  Table table(const Row& figures) const;
  /// Adds a cell's line to such a table. Cells must come group by group.
  void add_line(Table& table, const CellResult& cell, const Line& figures) const;

  /// As few axes as tell the cells of a group apart, and a cell's values for them.
  const Row& axes() const { return name_axes_; }
  Row labels(const CellResult& cell) const;
  /// Tells a cell from the others of its group; `without` leaves an axis out.
  std::string name_of(const CellResult& cell, const std::string& without = "") const;
  /// Tells it from all others.
  std::string full_name_of(const CellResult& cell) const;

  /// The cell that `cell` is compared with, or null.
  const CellResult* reference_of(const CellResult& cell, Reference kind) const;
  /// The highest that any cell of its run measured on its device in its precision, so that a
  /// framework has them too. Nothing for a cell that is emulated.
  std::optional<Ceilings> ceilings_for(const CellResult& cell) const;
  /// The place of its backend among all, which decides its colour.
  std::size_t series_of(const CellResult& cell) const;

private:
  void choose_axes();
  void choose_columns();
  void pool_ceilings();

  const ResultsDocument& results_;
  Cells cells_;
  Axes axes_;
  std::vector<CellGroup> groups_;
  Row outer_;
  Row inner_;
  Row columns_;
  std::size_t section_columns_ = 0;
  Row title_axes_; // As few as tell the groups apart.
  Row name_axes_;
  std::map<std::string, Ceilings> ceilings_;
  std::map<std::pair<std::string, std::string>, const CellResult*> by_id_; // And by run.
  std::map<std::string, std::size_t> series_;
};

} // namespace bh::host
