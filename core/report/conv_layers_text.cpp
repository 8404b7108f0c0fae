#include "report/conv_layers_text.hpp"

#include "base/json.hpp"
#include "report/overview.hpp"

#include <fmt/format.h>

namespace bh::host {
namespace {

struct Cost {
  double ms = 0;
  double flops = 0;
  double floor_ms = 0;

  void add(const Json& row, double count) {
    ms += count * row["ms"].get<double>();
    flops += count * row["flops"].get<double>();
    floor_ms += count * row["floor_ms"].get<double>();
  }
};

const Json& rows_of(const Json& cell) { return cell["conv_layers"]["rows"]; }

/// What makes two cells' tables line up.
std::string work_of(const Json& cell) {
  std::string work = cell["model"].get<std::string>() + cell["batch"].dump();
  for (const Json& row : rows_of(cell)) {
    work += row["shape"].get<std::string>() + row["pass"].get<std::string>();
  }
  return work;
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
    text += wrapped(fmt::format("[{}] {}", i + 1, (*cells[i])["id"].get<std::string>()));
    rows[0].insert(rows[0].end(), {fmt::format("[{}] us", i + 1), "TFLOP/s", "floor"});
    if (i > 0) {
      rows[0].emplace_back("speed-up");
    }
  }
  std::vector<Cost> totals(cells.size());
  const Json& first = rows_of(*cells[0]);
  for (std::size_t line = 0; line < first.size(); ++line) {
    std::vector<Cost> costs(cells.size());
    for (std::size_t i = 0; i < cells.size(); ++i) {
      costs[i].add(rows_of(*cells[i])[line], 1);
      totals[i].add(rows_of(*cells[i])[line], first[line]["count"]);
    }
    rows.push_back(with_costs(
        {first[line]["shape"], first[line]["pass"], first[line]["count"].dump()}, costs));
  }
  rows.push_back(with_costs({"all", "", ""}, totals));
  return text + '\n' + fitted_columns(rows, 2) + '\n';
}

} // namespace

std::string render_conv_layers(const Json& cells) {
  std::vector<Cells> tables;
  std::map<std::string, std::size_t> by_work;
  for (const Json& cell : cells) {
    if (cell.contains("conv_layers") && !rows_of(cell).empty()) {
      const std::size_t index = by_work.try_emplace(work_of(cell), tables.size()).first->second;
      tables.resize(by_work.size());
      tables[index].push_back(&cell);
    }
  }
  std::string text;
  for (const Cells& table : tables) {
    text += render(table);
  }
  return text;
}

} // namespace bh::host
