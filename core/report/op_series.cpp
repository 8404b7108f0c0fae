#include "report/op_series.hpp"

namespace bh::host {

std::string op_name_of(const CellResult& cell) {
  return entry_of(entry_of(cell.settings, "op"), "name").text;
}

std::string op_label_of(const CellResult& cell) { return brief(entry_of(cell.settings, "op")); }

std::vector<Cells> op_series(const Overview& overview) {
  std::vector<Cells> series;
  std::map<std::array<std::string, 3>, std::size_t> places;
  for (const CellResult* cell : overview.cells()) {
    if (!is_op_cell(*cell)) {
      continue;
    }
    Value settings = cell->settings;
    if (has_model(*cell)) {
      settings.erase("op");
    }
    const std::array key{canonical_text(settings), op_name_of(*cell), cell->run};
    const std::size_t place = places.try_emplace(key, places.size()).first->second;
    series.resize(places.size());
    series[place].push_back(cell);
  }
  return series;
}

} // namespace bh::host
