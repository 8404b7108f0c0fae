#include "report/overview.hpp"
#include "report/profile_text.hpp"

#include <fmt/format.h>

namespace bh::host {
namespace {

struct Cost {
  double ms = 0;
  double flops = 0;
  double floor_ms = 0;

  void add(const ConvLayer& row, double count) {
    ms += count * row.ms;
    flops += count * static_cast<double>(row.flops);
    floor_ms += count * row.floor_ms;
  }
};

const std::vector<ConvLayer>& rows_of(const CellResult& cell) {
  return cell.conv_layers.value().rows;
}

/// Equal for cells whose tables have the same rows.
std::string work_of(const CellResult& cell) {
  return cell.model + std::to_string(cell.batch) +
         concatenated(rows_of(cell), [](const ConvLayer& row) { return row.shape + row.pass; });
}

Row with_costs(Row row, const std::vector<Cost>& costs) {
  for (std::size_t i = 0; i < costs.size(); ++i) {
    const Cost& cost = costs[i];
    const double floor = std::round(100 * cost.floor_ms / cost.ms);
    row.insert(row.end(), {rounded(1000 * cost.ms), rounded(cost.flops / cost.ms / 1e9),
                           floor > 100 ? "-" : fmt::format("{:.0f}%", floor)});
    if (i > 0) {
      row.push_back(fmt::format("{:.2f}x", costs[0].ms / cost.ms));
    }
  }
  return row;
}

std::string render(const Cells& cells) {
  std::string text = "Convolutions, each timed alone. \"floor\" is the least possible time, as a "
                     "share of that taken.\n";
  std::vector<Row> rows{{"shape", "pass", "count"}};
  for (std::size_t i = 0; i < cells.size(); ++i) {
    text += wrapped(fmt::format("[{}] {}", i + 1, cells[i]->id));
    rows[0].insert(rows[0].end(), {fmt::format("[{}] us", i + 1), "TFLOP/s", "floor"});
    if (i > 0) {
      rows[0].emplace_back("speed-up");
    }
  }
  std::vector<Cost> totals(cells.size());
  const std::vector<ConvLayer>& first = rows_of(*cells[0]);
  for (std::size_t line = 0; line < first.size(); ++line) {
    std::vector<Cost> costs(cells.size());
    for (std::size_t i = 0; i < cells.size(); ++i) {
      costs[i].add(rows_of(*cells[i])[line], 1);
      totals[i].add(rows_of(*cells[i])[line], first[line].count);
    }
    rows.push_back(with_costs(
        {first[line].shape, first[line].pass, std::to_string(first[line].count)}, costs));
  }
  rows.push_back(with_costs({"all", "", ""}, totals));
  return text + '\n' + fitted_columns(rows, 2) + '\n';
}

} // namespace

std::string render_conv_layers(const std::vector<CellResult>& cells) {
  std::vector<Cells> tables;
  std::map<std::string, std::size_t> by_work;
  for (const CellResult& cell : cells) {
    if (cell.conv_layers && !rows_of(cell).empty()) {
      const std::size_t index = by_work.try_emplace(work_of(cell), tables.size()).first->second;
      tables.resize(by_work.size());
      tables[index].push_back(&cell);
    }
  }
  return concatenated(tables, render);
}

} // namespace bh::host
