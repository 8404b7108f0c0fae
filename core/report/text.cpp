#include "report/text.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace bh::host {

std::string printable(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 127; }, ' ');
  return text;
}

std::string rounded(double x) {
  return fmt::format("{:.{}f}", x, x >= 1000 ? 0 : x >= 100 ? 1 : x >= 10 ? 2 : 3);
}

std::string columns(const std::vector<Row>& rows, std::size_t left, std::size_t trailing) {
  std::vector<std::size_t> widths(rows.empty() ? 0 : rows[0].size(), 0);
  const auto runs_on = [&](const Row& row, std::size_t i) {
    return row.size() < widths.size() && i + 1 == row.size();
  };
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size() && !runs_on(row, i); ++i) {
      widths[i] = std::max(widths[i], row[i].size());
    }
  }
  std::string text;
  for (const Row& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string gap(runs_on(row, i) ? 0 : widths[i] - row[i].size(), ' ');
      line += (i < left || i + trailing >= widths.size() ? printable(row[i]) + gap
                                                         : gap + printable(row[i])) +
              "  ";
    }
    line.erase(line.find_last_not_of(' ') + 1);
    text += line + '\n';
  }
  return text;
}

} // namespace bh::host
