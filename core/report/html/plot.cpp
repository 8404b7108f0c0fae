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
constexpr double bottom = 232;
constexpr std::size_t most_marked_points = 12;

/// An axis that runs between round numbers.
class Scale {
public:
  Scale(const Axis& axis, const std::vector<double>& values, double start, double end)
      : base_(axis.base), start_(start), end_(end) {
    const double least = stretched(std::ranges::min(values));
    const double most = stretched(std::ranges::max(values));
    const double span =
        most - least > 1e-6 * std::abs(most) ? most - least : std::fmax(std::abs(most), 1);
    const double power = std::pow(10, std::floor(std::log10(span / 5)));
    step_ = power * (span / power > 25 ? 10 : span / power > 10 ? 5 : 2);
    step_ = base_ > 0 ? std::ceil((most - least + 1) / 6) : step_;
    const double margin = least == most ? 0.5 : 0; // So that a level line is not on the frame.
    first_ = std::floor(least / step_ - margin);
    steps_ = std::clamp(std::ceil(most / step_ + margin) - first_, 1.0, 12.0);
  }

  double place(double value) const {
    return start_ + (end_ - start_) * (stretched(value) / step_ - first_) / steps_;
  }

  std::vector<double> ticks() const {
    std::vector<double> values;
    for (int i = 0; i <= steps_; ++i) {
      values.push_back(base_ > 0 ? std::pow(base_, (first_ + i) * step_) : (first_ + i) * step_);
    }
    return values;
  }

private:
  double stretched(double value) const {
    return base_ > 0 ? std::log(value) / std::log(base_) : value;
  }

  double base_;
  double start_;
  double end_;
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

std::string draw(const Series& series, const Scale& x, const Scale& y) {
  std::string points;
  std::string markers;
  for (const Point& point : series.points) {
    points += fmt::format("{:.1f},{:.1f} ", x.place(point.x), y.place(point.y));
    markers +=
        has_markers(series) ? marker(series, x.place(point.x), y.place(point.y), point.hint) : "";
  }
  return (series.joined ? polyline(series, points) : "") + markers + '\n';
}

std::string draw_axes(const Plot& plot, const Scale& x, const Scale& y) {
  const auto text = [](const std::string& placing, const std::string& words) {
    return text_element("text class=\"tick\" " + placing, words);
  };
  std::string svg;
  for (const double value : x.ticks()) {
    svg += fmt::format(R"(<path class="grid" d="M{:.1f},{}V{}"/>)", x.place(value), top, bottom) +
           text(fmt::format(R"(x="{:.1f}" y="248" text-anchor="middle")", x.place(value)),
                fmt::format("{:g}", value));
  }
  for (const double value : y.ticks()) {
    svg += fmt::format(R"(<path class="grid" d="M{},{:.1f}H{}"/>)", left, y.place(value), right) +
           text(fmt::format(R"(x="52" y="{:.1f}" text-anchor="end")", y.place(value) + 4),
                plot.y.base == 2 ? fmt::format("2^{:.0f}", std::log2(value))
                                 : fmt::format("{:g}", value));
  }
  return svg + text(R"(x="230" y="266" text-anchor="middle")", plot.x.title) +
         text(R"svg(transform="translate(12,121) rotate(-90)" text-anchor="middle")svg",
              plot.y.title);
}

} // namespace

std::string to_html(Plot plot) {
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
  std::string legend;
  for (const Series& series : plot.series) {
    svg += draw(series, x, y);
    if (!series.name.empty() && !series.points.empty()) {
      const std::string sample = (series.joined ? polyline(series, "0,6 30,6") : "") +
                                 (has_markers(series) ? marker(series, 15, 6, "") : "");
      legend +=
          element("span", element(R"(svg width="30" height="12")", sample) + escape(series.name));
    }
  }
  return element("figure",
                 text_element("figcaption", plot.title) +
                     element(fmt::format(R"(svg viewBox="0 0 420 272" role="img" aria-label="{}")",
                                         escape(plot.title)),
                             svg) +
                     element("div class=\"legend\"", legend));
}

} // namespace bh::host
