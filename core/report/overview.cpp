#include "report/overview.hpp"

#include "base/json.hpp"
#include "results/comparisons.hpp"
#include "scenario/settings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bh::host {
namespace {

const Json* find(const Json& json, const std::string& pointer) {
  const Json::json_pointer path(pointer);
  return json.contains(path) ? &json[path] : nullptr;
}

/// The precision goes with the level.
std::string value_of(const Json& cell, const std::string& axis) {
  if (axis == "amp") {
    return brief(cell["amp"]) + " " + brief(cell["precision"]);
  }
  const Json& holder = axis == "run" ? cell : cell["settings"];
  return holder.contains(axis) ? brief(holder[axis]) : "-";
}

/// A value with its setting's name, unless it speaks for itself.
std::string spelled(const Json& cell, const std::string& axis) {
  static const std::set<std::string> plain{"model", "backend",    "amp",      "task",
                                           "run",   "grad_reset", "optimizer"};
  return (plain.contains(axis) ? "" : axis + " ") + value_of(cell, axis);
}

std::string spelled(const Json& cell, const Row& axes) {
  Row parts;
  std::ranges::transform(axes, std::back_inserter(parts),
                         [&](const std::string& axis) { return spelled(cell, axis); });
  return fmt::format("{}", fmt::join(parts, ", "));
}

bool varies(const Cells& cells, const std::string& axis) {
  return std::ranges::any_of(
      cells, [&](const Json* cell) { return value_of(*cell, axis) != value_of(*cells[0], axis); });
}

/// The settings that some id names, with the usual ones first. Others only follow from these.
Row named_settings(const Cells& cells) {
  Row names{"model", "backend", "amp", "batch"};
  for (const std::string& key : setting_names()) {
    const auto names_it = [&](const Json* cell) {
      return ("," + text_at(*cell, "/id")).find("," + key + "=") != std::string::npos;
    };
    if (key != "precision" && std::ranges::count(names, key) == 0 &&
        std::ranges::any_of(cells, names_it)) {
      names.push_back(key);
    }
  }
  names.emplace_back("run");
  return names;
}

} // namespace

double number_at(const Json& json, const std::string& pointer) {
  const Json* found = find(json, pointer);
  return found != nullptr && found->is_number() ? found->get<double>() : NAN;
}

std::string text_at(const Json& json, const std::string& pointer) {
  const Json* found = find(json, pointer);
  return found != nullptr && found->is_string() ? found->get<std::string>() : "";
}

const Json& list_at(const Json& json, const std::string& pointer) {
  static const Json none = Json::array();
  const Json* found = find(json, pointer);
  return found != nullptr && found->is_array() ? *found : none;
}

Overview::Overview(const Json& results) : results_(results) {
  std::map<std::string, std::size_t> places;
  for (const Json& cell : results["cells"]) {
    cells_.push_back(&cell);
    const std::size_t place =
        places.try_emplace(group_key(cell["settings"]), places.size()).first->second;
    groups_.resize(places.size());
    groups_[place].cells.push_back(&cell);
    by_id_[{cell["id"], text_at(cell, "/run")}] = &cell;
    series_.try_emplace(cell["backend"], series_.size());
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

std::string Overview::name() const { return text_at(results_, "/scenario/name"); }

std::string Overview::subtitle() const {
  Row parts;
  const auto add = [&](const std::string& part) {
    if (!part.empty() && std::ranges::count(parts, part) == 0) {
      parts.push_back(part);
    }
  };
  for (const std::string key : {"model", "backend", "amp", "batch", "task"}) {
    if (!cells_.empty() && !varies(cells_, key)) {
      add(spelled(*cells_[0], key));
    }
  }
  for (const Json* cell : cells_) {
    add(text_at(*cell, "/data/name") + " data");
  }
  for (const Json* cell : cells_) {
    add(text_at(*cell, "/device/name"));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

Row Overview::labels(const Json& cell) const {
  Row row;
  std::ranges::transform(axes_, std::back_inserter(row),
                         [&](const std::string& axis) { return value_of(cell, axis); });
  return row;
}

std::string Overview::name_of(const Json& cell, const std::string& without) const {
  Row axes = axes_;
  std::erase(axes, without);
  return spelled(cell, axes);
}

std::string Overview::full_name_of(const Json& cell) const {
  return (group_axes_.empty() ? "" : spelled(cell, group_axes_) + " / ") + name_of(cell);
}

const Json* Overview::reference_of(const Json& cell, const std::string& kind) const {
  const auto found = by_id_.find(
      {text_at(cell, "/versus/" + kind + "/id"), text_at(cell, "/versus/" + kind + "/run")});
  return found != by_id_.end() ? found->second : nullptr;
}

std::size_t Overview::series_of(const Json& cell) const { return series_.at(cell["backend"]); }

} // namespace bh::host
