// Lines and points over two axes.
#pragma once

#include <cmath>
#include <map>
#include <string>
#include <vector>

namespace bh::host {

struct Point {
  double x;
  double y;
  std::string hint = {};
  double low = NAN; ///< With `high`, the ends of a whisker.
  double high = NAN;
  bool ringed = false;
  std::string label = {}; ///< Written beside it.
};

/// For a plain line without points.
inline constexpr std::size_t no_colour = -1;

struct Series {
  std::string name; ///< Those without one are left out of the legend.
  std::size_t colour = 0;
  std::size_t pattern = 0; ///< The dashes of its line, and the shape of its points.
  bool joined = true;
  std::vector<Point> points = {};
};

struct Axis {
  std::string title;
  double base = 0; ///< Of a logarithmic scale.
  bool from_zero = false;
  std::map<double, std::string> ticks = {}; ///< In place of round numbers. The axis spans them.
};

struct Plot {
  std::string title;
  Axis x;
  Axis y;
  std::vector<Series> series = {};
};

/// A figure with its legend. Points that the axes cannot show are left out; empty if all are.
std::string to_html(Plot plot);
/// A file of its own, with the plots side by side. The next row starts after three.
std::string to_svg(std::vector<Plot> plots, const std::string& title, const std::string& caption,
                   const std::string& style);

} // namespace bh::host
