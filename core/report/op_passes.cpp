#include "report/op_series.hpp"
#include "report/single_ops.hpp"
#include "report/tables.hpp"

#include <fmt/format.h>

namespace bh::host {
namespace {

/// The sums over some launches of one pass. What one of them lacks is NaN.
struct PassCost {
  double ms = 0;
  double flops = 0;
  double bytes = 0;
  double floor_ms = 0;
  double kernel_ms = 0;
  double reference_ms = 0; ///< On the first backend.
};

using PassCosts = std::vector<std::pair<std::string, PassCost>>;

double reference_ms(const Overview& overview, const CellResult& cell, const std::string& name) {
  const CellResult* reference = overview.reference_of(cell, Reference::backend);
  if (reference == nullptr || !reference->op) {
    return NAN;
  }
  const auto found = std::ranges::find(reference->op->passes, name, &PassTime::name);
  return found != reference->op->passes.end() ? found->ms : NAN;
}

/// Adds `count` launches of each of the cell's passes.
void add_passes(PassCosts& costs, const Overview& overview, const CellResult& cell, double count) {
  for (const PassTime& pass : cell.op->passes) {
    auto found = std::ranges::find(costs, pass.name, &PassCosts::value_type::first);
    PassCost& cost =
        (found != costs.end() ? *found : costs.emplace_back(pass.name, PassCost())).second;
    cost.ms += count * pass.ms;
    cost.flops += count * static_cast<double>(pass.flops);
    cost.bytes += count * static_cast<double>(pass.bytes);
    cost.floor_ms += count * or_nan(pass.floor_ms);
    cost.kernel_ms += count * or_nan(pass.kernel_ms);
    cost.reference_ms += count * reference_ms(overview, cell, pass.name);
  }
}

Line pass_figures(const PassCost& cost, bool emulated) {
  const auto entry = [](double x, const std::string& text) {
    return x > 0 ? Entry{text, x} : Entry{"-", NAN, Tone::faint};
  };
  const auto number = [&](double x) { return entry(x, rounded(x)); };
  const double floor = 100 * cost.floor_ms / cost.ms;
  const double gain = cost.reference_ms / cost.ms;
  return {entry(cost.ms, (emulated ? "~" : "") + rounded(1000 * cost.ms)),
          number(1000 * cost.kernel_ms),
          number(cost.flops / cost.ms / 1e9),
          number(cost.bytes / cost.ms / 1e6),
          entry(floor, std::round(floor) > 100 ? "cached" : fmt::format("{:.0f}%", floor)),
          entry(gain, times(gain))};
}

void add_pass_lines(Table& table, const std::string& section, Row labels, const PassCosts& costs,
                    bool emulated) {
  labels.emplace_back();
  for (const auto& [name, cost] : costs) {
    labels.back() = name;
    table.add(section, labels, pass_figures(cost, emulated));
  }
}

bool is_timed(const CellResult* cell) { return cell->ok() && cell->op; }

/// A section for each model and op, with the lines of each series whose shapes all ran.
void add_model_sums(Table& table, const Overview& overview) {
  std::map<const CellResult*, std::size_t> group_of;
  for (std::size_t i = 0; i < overview.groups().size(); ++i) {
    for (const CellResult* cell : overview.groups()[i].cells) {
      group_of[cell] = i;
    }
  }
  std::multimap<std::size_t, Cells> by_group;
  for (const Cells& series : op_series(overview)) {
    if (series.size() > 1 && std::ranges::all_of(series, is_timed)) {
      by_group.emplace(group_of.at(series[0]), series);
    }
  }
  for (const auto& [group, series] : by_group) {
    PassCosts costs;
    std::int64_t layers = 0;
    for (const CellResult* cell : series) {
      add_passes(costs, overview, *cell, static_cast<double>(cell->op->count));
      layers += cell->op->count;
    }
    const CellResult& first = *series[0];
    Row labels = overview.labels(first);
    std::ranges::replace(labels, op_label_of(first), "all");
    add_pass_lines(table,
                   fmt::format("The sum of these {} {} layers of {}, batch {}, {} cache", layers,
                               op_name_of(first), first.model, first.batch,
                               entry_of(first.settings, "cache").text),
                   labels, costs, std::ranges::any_of(series, &CellResult::is_emulated));
  }
}

void drop_unfilled_columns(Table& table) {
  for (std::size_t column = table.titles.size(); column-- > table.labels;) {
    const auto fills = [&](const Section& section) {
      return std::ranges::any_of(section.lines,
                                 [&](const Line& line) { return line[column].order > 0; });
    };
    if (std::ranges::none_of(table.sections, fills)) {
      table.erase_columns(column, 1);
    }
  }
}

} // namespace

Table op_pass_table(const Overview& overview) {
  Table table{overview.axes(), overview.axes().size() + 1};
  table.titles.insert(table.titles.end(),
                      {"pass", "us", "kernels us", "TFLOP/s", "GB/s", "floor", "speed-up"});
  for (const CellGroup& group : overview.groups()) {
    for (const CellResult* cell : group.cells) {
      if (!is_timed(cell)) {
        continue;
      }
      std::string title = group.title;
      if (has_model(*cell)) {
        title = fmt::format("{} ({})", title.empty() ? op_label_of(*cell) : title,
                            counted(cell->op->count, "layer"));
      }
      PassCosts costs;
      add_passes(costs, overview, *cell, 1);
      add_pass_lines(table, title, overview.labels(*cell), costs, cell->is_emulated());
    }
  }
  add_model_sums(table, overview);
  drop_unfilled_columns(table);
  return table;
}

} // namespace bh::host
