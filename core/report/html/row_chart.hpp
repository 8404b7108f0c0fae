// Charts with a row for each cell: a label, a track with marks, and the figure in words. So no
// meaning rests on colour alone.
#pragma once

#include <string>
#include <vector>

namespace bh::host {

struct ChartRow {
  std::string group; ///< Shown above its first row.
  std::string label;
  std::string figure;
  std::string marks = {}; ///< SVG, from the functions below.
};

using RowChart = std::vector<ChartRow>;

/// Places run from 0 to 1 along the track. A `series` is a colour.
std::string bar_mark(double from, double to, std::size_t series, const std::string& hint = "");
std::string interval_mark(double from, double to);
std::string rule_mark(double place);
/// `height` also runs from 0 to 1.
std::string dot_mark(double place, double height, std::size_t series);
std::string text_mark(double place, const std::string& text);

/// Takes the width that it is given.
std::string to_html(const RowChart& chart);
/// A file of its own.
std::string to_svg(const RowChart& chart, const std::string& title, const std::string& caption,
                   const std::string& style);

} // namespace bh::host
