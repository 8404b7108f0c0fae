#include "report/overview.hpp"

#include "results/comparisons.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bh::host {
namespace {

/// The axis "amp" includes the precision.
std::string value_of(const CellResult& cell, const std::string& axis) {
  if (axis == "amp") {
    return cell.amp + " " + cell.precision;
  }
  if (axis == "run") {
    return cell.run.empty() ? "-" : cell.run;
  }
  const Value* setting = cell.settings.find(axis);
  return setting != nullptr ? brief(*setting) : "-";
}

/// A value with its setting's name, unless the value is clear without it.
std::string spelled(const CellResult& cell, const std::string& axis) {
  static const std::set<std::string> plain{"model", "backend",    "amp",      "task",
                                           "run",   "grad_reset", "optimizer"};
  return (plain.contains(axis) ? "" : axis + " ") + value_of(cell, axis);
}

std::string spelled(const CellResult& cell, const Row& axes) {
  Row parts;
  std::ranges::transform(axes, std::back_inserter(parts),
                         [&](const std::string& axis) { return spelled(cell, axis); });
  return fmt::format("{}", fmt::join(parts, ", "));
}

bool varies(const Cells& cells, const std::string& axis) {
  return std::ranges::any_of(cells, [&](const CellResult* cell) {
    return value_of(*cell, axis) != value_of(*cells[0], axis);
  });
}

/// The settings that some id names, with the usual ones first. The others derive from these.
Row named_settings(const Cells& cells) {
  Row names{"model", "backend", "amp", "batch"};
  for (const std::string& key : setting_names()) {
    const auto names_it = [&](const CellResult* cell) {
      return ("," + cell->id).find("," + key + "=") != std::string::npos;
    };
    if (key != "precision" && std::ranges::any_of(cells, names_it)) {
      add_once(names, key);
    }
  }
  names.emplace_back("run");
  return names;
}

} // namespace

Overview::Overview(const ResultsDocument& results) : results_(results) {
  std::map<std::string, std::size_t> places;
  for (const CellResult& cell : results.cells) {
    cells_.push_back(&cell);
    const std::size_t place = places.try_emplace(group_key(cell), places.size()).first->second;
    groups_.resize(places.size());
    groups_[place].cells.push_back(&cell);
    by_id_[{cell.id, cell.run}] = &cell;
    series_.try_emplace(cell.backend, series_.size());
  }
  choose_axes();
  for (CellGroup& group : groups_) {
    group.title = spelled(*group.cells[0], group_axes_);
  }
}

void Overview::choose_axes() {
  const auto titles = [&] {
    std::set<std::string> distinct;
    for (const CellGroup& group : groups_) {
      distinct.insert(spelled(*group.cells[0], group_axes_));
    }
    return distinct.size();
  };
  Row others;
  for (const std::string& key : named_settings(cells_)) {
    if (std::ranges::any_of(groups_,
                            [&](const CellGroup& group) { return varies(group.cells, key); })) {
      axes_.push_back(key);
    } else if (varies(cells_, key)) {
      const bool usual = key == "model" || key == "backend" || key == "amp" || key == "batch";
      (usual ? group_axes_ : others).push_back(key);
    }
  }
  // Further settings are named only as far as they tell groups apart.
  others.insert(others.end(), group_settings.begin(), group_settings.end());
  for (const std::string& key : others) {
    const std::size_t before = titles();
    group_axes_.push_back(key);
    if (titles() == before) {
      group_axes_.pop_back();
    }
  }
  if (axes_.empty()) {
    axes_ = group_axes_.empty() ? Row{"backend"} : group_axes_;
    group_axes_.clear();
  }
}

std::string Overview::name() const { return entry_of(results_.scenario, "name").text; }

std::string Overview::subtitle() const {
  Row parts;
  for (const std::string key : {"model", "backend", "amp", "batch", "task"}) {
    if (!cells_.empty() && !varies(cells_, key)) {
      add_once(parts, spelled(*cells_[0], key));
    }
  }
  for (const CellResult* cell : cells_) {
    add_once(parts, cell->data.name + " data");
  }
  for (const CellResult* cell : cells_) {
    add_once(parts, cell->device_name());
  }
  std::erase(parts, "");
  return fmt::format("{}", fmt::join(parts, ", "));
}

Row Overview::labels(const CellResult& cell) const {
  Row row;
  std::ranges::transform(axes_, std::back_inserter(row),
                         [&](const std::string& axis) { return value_of(cell, axis); });
  return row;
}

std::string Overview::name_of(const CellResult& cell, const std::string& without) const {
  Row axes = axes_;
  std::erase(axes, without);
  return spelled(cell, axes);
}

std::string Overview::full_name_of(const CellResult& cell) const {
  return (group_axes_.empty() ? "" : spelled(cell, group_axes_) + " / ") + name_of(cell);
}

const CellResult* Overview::reference_of(const CellResult& cell, Reference kind) const {
  const std::optional<Versus> versus = cell.against(kind);
  const auto found = versus ? by_id_.find({versus->id, versus->run}) : by_id_.end();
  return found != by_id_.end() ? found->second : nullptr;
}

std::size_t Overview::series_of(const CellResult& cell) const { return series_.at(cell.backend); }

} // namespace bh::host
