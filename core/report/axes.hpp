// The settings in which the cells of a report differ.
#pragma once

#include "report/text.hpp"
#include "results/document.hpp"

namespace bh::host {

/// An axis is a setting such as "batch", an option of the model or op such as "model.width", or
/// "run". The axis "amp" includes the precision.
class Axes {
public:
  explicit Axes(const Cells& cells);

  /// Those that vary, with the usual ones first.
  const Row& varying() const { return varying_; }
  Row without(const std::string& axis) const;
  /// "-" if the cell lacks it. A model's label comes without the options that are axes.
  std::string value_of(const CellResult& cell, const std::string& axis) const;
  /// The values, each after its axis's title unless it is clear without that.
  std::string spelled(const CellResult& cell, const Row& axes) const;
  bool varies(const Cells& cells, const std::string& axis) const;

private:
  Row options_;
  Row varying_;
};

/// "width" for "model.width".
std::string axis_title(const std::string& axis);
/// As it is stored; empty if the cell lacks it.
const Value& setting_at(const CellResult& cell, const std::string& axis);
/// Whether the scenario made it an axis. Other settings may vary because they derive from those.
bool is_in_id(const CellResult& cell, const std::string& setting);
/// Whether its batch is the largest that fits.
bool has_max_batch(const CellResult& cell);

} // namespace bh::host
