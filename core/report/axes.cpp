#include "report/axes.hpp"

#include "report/op_series.hpp"
#include "scenario/scenario.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bh::host {
namespace {

/// The options of `setting` in which cells differ that name the same model or op.
Row varying_options(const Cells& cells, const std::string& setting) {
  std::map<std::string, const Value*> firsts;
  Row options;
  for (const CellResult* cell : cells) {
    const Value& own = entry_of(cell->settings, setting);
    const Value& first = *firsts.try_emplace(entry_of(own, "name").text, &own).first->second;
    for (const Value* map : {&first, &own}) {
      for (const Value& option : map->items) {
        if (option.key != "label" && option.key != "path" && option.key != "layer" &&
            brief(entry_of(own, option.key)) != brief(entry_of(first, option.key))) {
          add_once(options, fmt::format("{}.{}", setting, option.key));
        }
      }
    }
  }
  return options;
}

/// Whether joined runs gave cells of one id different values, as --set can.
bool differs_between_runs(const Cells& cells, const std::string& setting) {
  static const std::set<std::string> not_the_step{"measure", "timeout", "data",    "verify",
                                                  "oracle",  "explain", "profile", "conv_layers"};
  std::map<std::string, std::string> firsts;
  return !not_the_step.contains(setting) && std::ranges::any_of(cells, [&](const CellResult* cell) {
    const std::string value = brief(entry_of(cell->settings, setting));
    return firsts.try_emplace(cell->id, value).first->second != value;
  });
}

} // namespace

Axes::Axes(const Cells& cells) {
  for (const std::string setting : {"model", "op"}) {
    const Row options = varying_options(cells, setting);
    options_.insert(options_.end(), options.begin(), options.end());
    varying_.push_back(setting);
    varying_.insert(varying_.end(), options.begin(), options.end());
  }
  varying_.insert(varying_.end(), {"backend", "amp", "batch", "input"});
  const bool joined = varies(cells, "run");
  for (const std::string& key : setting_names()) {
    const auto names_it = [&](const CellResult* cell) { return is_in_id(*cell, key); };
    if (key != "precision" &&
        (std::ranges::any_of(cells, names_it) || (joined && differs_between_runs(cells, key)))) {
      add_once(varying_, key);
    }
  }
  varying_.emplace_back("run");
  std::erase_if(varying_, [&](const std::string& axis) { return !varies(cells, axis); });
}

Row Axes::without(const std::string& axis) const {
  Row others = varying_;
  std::erase(others, axis);
  return others;
}

std::string Axes::value_of(const CellResult& cell, const std::string& axis) const {
  if (axis == "amp") {
    return cell.amp + " " + cell.precision;
  }
  if (axis == "run") {
    return cell.run.empty() ? "-" : cell.run;
  }
  if (axis == "op" && !is_op_cell(cell)) {
    return "whole step";
  }
  const Value& setting = setting_at(cell, axis);
  std::string text = setting.kind != Value::Kind::empty ? brief(setting) : "-";
  for (const std::string& option : options_) {
    if (setting_of(option) == axis) {
      const std::string part =
          fmt::format(":{}={}", axis_title(option), brief(setting_at(cell, option)));
      if (const std::size_t place = text.find(part); place != std::string::npos) {
        text.erase(place, part.size());
      }
    }
  }
  return text;
}

std::string Axes::spelled(const CellResult& cell, const Row& axes) const {
  static const std::set<std::string> plain{"model", "op",  "backend",    "amp",
                                           "task",  "run", "grad_reset", "optimizer"};
  Row parts;
  for (const std::string& axis : axes) {
    const std::string value = value_of(cell, axis);
    if (value != "-" || axes.size() == 1) {
      parts.push_back(plain.contains(axis) ? value : fmt::format("{} {}", axis_title(axis), value));
    }
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

bool Axes::varies(const Cells& cells, const std::string& axis) const {
  const std::string first = cells.empty() ? "" : value_of(*cells[0], axis);
  return std::ranges::any_of(
      cells, [&](const CellResult* cell) { return value_of(*cell, axis) != first; });
}

std::string axis_title(const std::string& axis) { return axis.substr(axis.find('.') + 1); }

const Value& setting_at(const CellResult& cell, const std::string& axis) {
  const Value& setting = entry_of(cell.settings, setting_of(axis));
  return setting_of(axis) == axis ? setting : entry_of(setting, axis_title(axis));
}

bool is_in_id(const CellResult& cell, const std::string& setting) {
  return ("," + cell.id).find("," + setting + "=") != std::string::npos;
}

bool has_max_batch(const CellResult& cell) { return setting_at(cell, "batch").text == "max"; }

} // namespace bh::host
