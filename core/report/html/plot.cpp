#include "report/html/plot.hpp"

#include "report/html/markup.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace bh::host {
namespace {

constexpr double left = 56;
constexpr double right = 398;
constexpr double top = 10;
constexpr int plot_width = 420;
constexpr int plot_height = 272;
constexpr double character_width = 7; // A generous one.
constexpr double bottom = 232;
constexpr std::size_t most_marked_points = 40;

/// "250k" for 250000.
std::string tick_text(double value) {
  const double size = std::abs(value);
  return size >= 1e6   ? fmt::format("{:g}M", value / 1e6)
         : size >= 1e4 ? fmt::format("{:g}k", value / 1e3)
                       : fmt::format("{:g}", value);
}

/// An axis that runs between round numbers, or a little past the ticks that it was given.
class Scale {
public:
  Scale(const Axis& axis, const std::vector<double>& values, double start, double end)
      : base_(axis.base), start_(start), end_(end), ticks_(axis.ticks) {
    if (ticks_.size() > 1) {
      step_ = (stretched(ticks_.rbegin()->first) - stretched(ticks_.begin()->first)) / 10;
      first_ = stretched(ticks_.begin()->first) / step_ - 0.7;
      steps_ = 11.4;
      return;
    }
    const double least = axis.from_zero ? 0 : stretched(std::ranges::min(values));
    // With room for a label above the highest point.
    const double most = stretched(std::ranges::max(values)) * (axis.from_zero ? 1.12 : 1);
    const double span =
        most - least > 1e-6 * std::abs(most) ? most - least : std::fmax(std::abs(most), 1);
    const double power = std::pow(10, std::floor(std::log10(span / 5)));
    step_ = power * (span / power > 25 ? 10 : span / power > 10 ? 5 : 2);
    step_ = base_ > 0 ? std::ceil((most - least + 1) / 6) : step_;
    const double margin = least == most ? 0.5 : 0; // So that a level line is not on the frame.
    first_ = std::floor(least / step_ - margin);
    steps_ = std::clamp(std::ceil(most / step_ + margin) - first_, 1.0, 12.0);
    ticks_.clear();
    for (int i = 0; i <= steps_; ++i) {
      const double value = base_ > 0 ? std::pow(base_, (first_ + i) * step_) : (first_ + i) * step_;
      ticks_[value] = base_ == 2 ? fmt::format("2^{:.0f}", std::log2(value)) : tick_text(value);
    }
  }

  double place(double value) const {
    return start_ + (end_ - start_) * (stretched(value) / step_ - first_) / steps_;
  }

  const std::map<double, std::string>& ticks() const { return ticks_; }

private:
  double stretched(double value) const {
    return base_ > 0 ? std::log(value) / std::log(base_) : value;
  }

  double base_;
  double start_;
  double end_;
  std::map<double, std::string> ticks_;
  double step_;
  double first_;
  double steps_;
};

std::string marker(const Series& series, double x, double y, const std::string& hint) {
  constexpr std::array shapes{"m-3,0a3,3 0 1,0 6,0a3,3 0 1,0 -6,0", "m-3,-3h6v6h-6z",
                              "m0,-4l4,7h-8z", "m0,-4l4,4l-4,4l-4,-4z", "m0,4l4,-7h-8z"};
  return element(fmt::format(R"(path class="point s{}" d="M{:.1f},{:.1f}{}")",
                             series.colour % colours, x, y,
                             shapes.at(series.pattern % shapes.size())),
                 hint.empty() ? "" : text_element("title", hint));
}

std::string polyline(const Series& series, const std::string& points) {
  return fmt::format(R"(<polyline class="line {} p{}" points="{}"/>)",
                     series.colour == no_colour ? "roof"
                                                : fmt::format("s{}", series.colour % colours),
                     series.pattern % 5, points);
}

bool has_markers(const Series& series) {
  return !series.joined ||
         (series.points.size() <= most_marked_points && series.colour != no_colour);
}

/// Its whisker, ring and label.
std::string annotations(const Series& series, const Point& point, const Scale& x, const Scale& y) {
  const double across = x.place(point.x);
  const double up = y.place(point.y);
  std::string svg;
  if (std::isfinite(point.low + point.high)) {
    const auto end = [&](double value) {
      return std::fmin(std::fmax(y.place(value), top), bottom);
    };
    svg += fmt::format(R"(<path class="whisker s{}" d="M{:.1f},{:.1f}V{:.1f}"/>)",
                       series.colour % colours, across, end(point.low), end(point.high));
  }
  if (point.ringed) {
    svg += fmt::format(R"(<circle class="ring" cx="{:.1f}" cy="{:.1f}" r="7"/>)", across, up);
  }
  if (!point.label.empty()) {
    const double half = character_width * static_cast<double>(width_of(point.label)) / 2;
    svg += text_element(
        fmt::format(R"(text class="callout" x="{:.1f}" y="{:.1f}" text-anchor="middle")",
                    std::max(std::min(across, plot_width - half), left + half),
                    up < top + 14 ? up + 22 : up - 12),
        point.label);
  }
  return svg;
}

std::string draw(const Series& series, const Scale& x, const Scale& y) {
  std::string points;
  std::string markers;
  for (const Point& point : series.points) {
    points += fmt::format("{:.1f},{:.1f} ", x.place(point.x), y.place(point.y));
    markers +=
        has_markers(series) ? marker(series, x.place(point.x), y.place(point.y), point.hint) : "";
    markers += annotations(series, point, x, y);
  }
  return (series.joined ? polyline(series, points) : "") + markers + '\n';
}

std::string draw_axes(const Plot& plot, const Scale& x, const Scale& y) {
  const auto text = [](const std::string& placing, const std::string& words) {
    return text_element("text class=\"tick\" " + placing, words);
  };
  std::string svg;
  double taken = 0; // A tick whose text would run into the one before goes without.
  for (const auto& [value, words] : x.ticks()) {
    const double half = character_width * static_cast<double>(width_of(words)) / 2;
    if (x.place(value) - half >= taken && x.place(value) + half <= plot_width + character_width) {
      taken = x.place(value) + half + character_width / 2;
      svg += fmt::format(R"(<path class="grid" d="M{:.1f},{}V{}"/>)", x.place(value), top, bottom) +
             text(fmt::format(R"(x="{:.1f}" y="248" text-anchor="middle")", x.place(value)), words);
    }
  }
  for (const auto& [value, words] : y.ticks()) {
    svg += fmt::format(R"(<path class="grid" d="M{},{:.1f}H{}"/>)", left, y.place(value), right) +
           text(fmt::format(R"(x="52" y="{:.1f}" text-anchor="end")", y.place(value) + 4), words);
  }
  return svg + text(R"(x="230" y="266" text-anchor="middle")", plot.x.title) +
         text(R"svg(transform="translate(12,121) rotate(-90)" text-anchor="middle")svg",
              plot.y.title);
}

/// Drops the points that the axes cannot show. Empty if none is left.
std::string draw_plot(Plot& plot) {
  const auto fits = [](const Axis& axis, double value) {
    return std::abs(value) < 1e100 && (axis.base == 0 || value > 1e-100);
  };
  std::vector<double> xs;
  std::vector<double> ys;
  for (Series& series : plot.series) {
    std::erase_if(series.points, [&](const Point& point) {
      return !fits(plot.x, point.x) || !fits(plot.y, point.y);
    });
    std::ranges::transform(series.points, std::back_inserter(xs), &Point::x);
    std::ranges::transform(series.points, std::back_inserter(ys), &Point::y);
  }
  if (xs.empty()) {
    return "";
  }
  const Scale x(plot.x, xs, left, right);
  const Scale y(plot.y, ys, bottom, top);
  std::string svg = draw_axes(plot, x, y);
  for (const Series& series : plot.series) {
    svg += draw(series, x, y);
  }
  return svg;
}

bool is_in_legend(const Series& series) { return !series.name.empty() && !series.points.empty(); }

/// It is 30 wide and 12 high.
std::string legend_sample(const Series& series) {
  return (series.joined ? polyline(series, "0,6 30,6") : "") +
         (has_markers(series) ? marker(series, 15, 6, "") : "");
}

} // namespace

std::string to_html(Plot plot) {
  const std::string svg = draw_plot(plot);
  if (svg.empty()) {
    return "";
  }
  std::string legend;
  for (const Series& series : plot.series) {
    if (is_in_legend(series)) {
      legend += element("span", element(R"(svg width="30" height="12")", legend_sample(series)) +
                                    escape(series.name));
    }
  }
  return element("figure",
                 text_element("figcaption", plot.title) +
                     element(fmt::format(R"(svg viewBox="0 0 {} {}" role="img" aria-label="{}")",
                                         plot_width, plot_height, escape(plot.title)),
                             svg) +
                     element("div class=\"legend\"", legend));
}

std::string to_svg(std::vector<Plot> plots, const std::string& title, const std::string& caption,
                   const std::string& style) {
  constexpr int in_a_row = 3;
  constexpr int line_height = 18;
  const auto moved = [](int x, int y, const std::string& inner) {
    return element(fmt::format("g transform=\"translate({},{})\"", x, y), inner);
  };
  std::string body;
  int count = 0;
  int row_start = 0;
  int height = 0;
  for (Plot& plot : plots) {
    const std::string drawn = draw_plot(plot);
    if (drawn.empty()) {
      continue;
    }
    std::string svg =
        text_element(R"(text class="group" x="16" y="20")", shortened(plot.title, 52)) +
        moved(0, 26, drawn);
    int y = plot_height + 30;
    for (const Series& series : plot.series) {
      if (is_in_legend(series)) {
        svg += moved(56, y,
                     legend_sample(series) +
                         text_element(R"(text x="36" y="11")", shortened(series.name, 45)));
        y += line_height;
      }
    }
    row_start = count % in_a_row == 0 ? height : row_start;
    height = std::max(height, row_start + y);
    body += moved(count++ % in_a_row * plot_width, row_start, svg);
  }
  return svg_file(std::clamp(count, 2, in_a_row) * plot_width + 10, height, title, caption, style,
                  body);
}

} // namespace bh::host
