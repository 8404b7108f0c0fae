#include "report/overview.hpp"

#include "report/breakdown.hpp"
#include "report/op_series.hpp"
#include "results/comparisons.hpp"
#include "scenario/scenario.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bh::host {
namespace {

Cells cells_in(const ResultsDocument& results) {
  return to_vector(results.cells, [](const CellResult& cell) { return &cell; });
}

std::string key_of_ceilings(const CellResult& cell) {
  return fmt::format("{} {} {} {}", cell.run, cell.device_name(), cell.precision,
                     cell.on_cpu() ? cell.device.at("threads") : "");
}

Row usual_among(Row axes) {
  static const std::set<std::string> usual{"model", "op", "backend", "amp", "batch"};
  std::erase_if(axes, [](const std::string& axis) { return !usual.contains(setting_of(axis)); });
  return axes;
}

/// Adds to `chosen` those of `further` that tell more of the cells within each set apart.
Row telling_apart(const Axes& axes, const std::vector<Cells>& sets, Row chosen,
                  const Row& further) {
  const auto count_names = [&] {
    std::set<std::pair<const Cells*, std::string>> names;
    for (const Cells& cells : sets) {
      for (const CellResult* cell : cells) {
        names.emplace(&cells, axes.spelled(*cell, chosen));
      }
    }
    return names.size();
  };
  std::size_t before = count_names();
  for (const std::string& axis : further) {
    chosen.push_back(axis);
    const std::size_t now = count_names();
    if (std::exchange(before, now) == now) {
      chosen.pop_back();
    }
  }
  return chosen;
}

} // namespace

Overview::Overview(const ResultsDocument& results)
    : results_(results), cells_(cells_in(results)), axes_(cells_) {
  std::map<std::string, std::size_t> places;
  for (const CellResult* cell : cells_) {
    const std::size_t place = places.try_emplace(group_key(*cell), places.size()).first->second;
    groups_.resize(places.size());
    groups_[place].cells.push_back(cell);
    by_id_[{cell->id, cell->run}] = cell;
    series_.try_emplace(cell->backend, series_.size());
  }
  choose_axes();
  choose_columns();
  pool_ceilings();
  for (CellGroup& group : groups_) {
    group.title = axes_.spelled(*group.cells[0], title_axes_);
  }
}

void Overview::choose_axes() {
  const Cells firsts = to_vector(groups_, [](const CellGroup& group) { return group.cells[0]; });
  for (const std::string& axis : axes_.varying()) {
    const auto varies_in = [&](const CellGroup& group) { return axes_.varies(group.cells, axis); };
    (std::ranges::any_of(groups_, varies_in) ? inner_ : outer_).push_back(axis);
  }
  Row further{"task"};
  further.insert(further.end(), outer_.begin(), outer_.end());
  further.insert(further.end(), group_settings.begin(), group_settings.end());
  title_axes_ = telling_apart(axes_, {firsts}, usual_among(outer_), further);
  std::ranges::for_each(title_axes_, std::bind_front(add_once, std::ref(outer_)));
  const std::vector<Cells> groups = to_vector(groups_, &CellGroup::cells);
  name_axes_ = !inner_.empty()       ? telling_apart(axes_, groups, usual_among(inner_), inner_)
               : title_axes_.empty() ? Row{"backend"}
                                     : std::exchange(title_axes_, {});
}

void Overview::choose_columns() {
  // Each cell finds its own largest batch.
  const bool max_batch =
      std::ranges::any_of(cells_, [](const CellResult* cell) { return has_max_batch(*cell); });
  columns_ = outer_;
  std::erase(columns_, max_batch ? "batch" : "");
  section_columns_ = inner_.empty() ? 0 : columns_.size();
  columns_.insert(columns_.end(), inner_.begin(), inner_.end());
  if (columns_.empty() && outer_.empty()) {
    columns_.emplace_back("backend");
  }
  if (max_batch) {
    add_once(columns_, "batch");
  }
}

void Overview::pool_ceilings() {
  for (const CellResult* cell : cells_) {
    if (cell->ok() && cell->ceilings && !cell->is_emulated()) {
      const Ceilings own = ceilings_of(*cell);
      Ceilings& pooled = ceilings_[key_of_ceilings(*cell)];
      pooled = {std::fmax(pooled.flops_per_second, own.flops_per_second),
                std::fmax(pooled.bytes_per_second, own.bytes_per_second)};
    }
  }
  for (const CellResult* cell : cells_) {
    if (const auto pooled = ceilings_.find(key_of_ceilings(*cell));
        cell->ok() && pooled != ceilings_.end()) {
      pooled->second.raise_to(or_nan(cell->flops_per_step) / ranks_of(*cell), cell->median_ms());
    }
  }
}

std::string Overview::name() const { return entry_of(results_.scenario, "name").text; }

std::string Overview::subtitle() const {
  Row parts;
  for (const std::string axis :
       {"model", "op", "backend", "amp", "batch", "input", "task", "cache"}) {
    // A model's input is its own unless it varies, but an op has none of its own.
    if (!cells_.empty() && !axes_.varies(cells_, axis) &&
        setting_at(*cells_[0], axis).kind != Value::Kind::empty &&
        (axis != "input" || setting_at(*cells_[0], "model").kind == Value::Kind::empty)) {
      add_once(parts, axes_.spelled(*cells_[0], {axis}));
    }
  }
  for (const CellResult* cell : cells_) {
    const std::string& label = setting_at(*cell, "data.label").text;
    add_once(parts, is_op_cell(*cell) ? ""
                    : label.empty()   ? cell->data.name + " data"
                                      : "data " + label);
  }
  for (const CellResult* cell : cells_) {
    add_once(parts, cell->device_name());
  }
  std::erase(parts, "");
  return fmt::format("{}", fmt::join(parts, ", "));
}

Table Overview::table(const Row& figures) const {
  Table table{.labels = columns_.size(), .section_labels = section_columns_};
  std::ranges::transform(columns_, std::back_inserter(table.titles), axis_title);
  table.titles.insert(table.titles.end(), figures.begin(), figures.end());
  return table;
}

void Overview::add_line(Table& table, const CellResult& cell, const Line& figures) const {
  const Row labels = to_vector(columns_, [&](const std::string& axis) {
    return axis == "batch" && has_max_batch(cell) && cell.step_ms
               ? fmt::format("max ({})", cell.batch)
               : axes_.value_of(cell, axis);
  });
  const auto shared = static_cast<std::ptrdiff_t>(section_columns_);
  table.add(axes_.spelled(cell, {columns_.begin(), columns_.begin() + shared}), labels, figures);
}

Row Overview::labels(const CellResult& cell) const {
  return to_vector(name_axes_, [&](const std::string& axis) { return axes_.value_of(cell, axis); });
}

std::string Overview::name_of(const CellResult& cell, const std::string& without) const {
  Row axes = name_axes_;
  std::erase(axes, without);
  return axes_.spelled(cell, axes);
}

std::string Overview::full_name_of(const CellResult& cell) const {
  return (title_axes_.empty() ? "" : axes_.spelled(cell, title_axes_) + " / ") + name_of(cell);
}

std::optional<Ceilings> Overview::ceilings_for(const CellResult& cell) const {
  const auto found = ceilings_.find(key_of_ceilings(cell));
  return found != ceilings_.end() && !cell.is_emulated() ? std::optional(found->second)
                                                         : std::nullopt;
}

const CellResult* Overview::reference_of(const CellResult& cell, Reference kind) const {
  const std::optional<Versus> versus = cell.against(kind);
  const auto found = versus ? by_id_.find({versus->id, versus->run}) : by_id_.end();
  return found != by_id_.end() ? found->second : nullptr;
}

std::size_t Overview::series_of(const CellResult& cell) const { return series_.at(cell.backend); }

} // namespace bh::host
