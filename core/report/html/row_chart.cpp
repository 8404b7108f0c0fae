#include "report/html/row_chart.hpp"

#include "report/html/markup.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace bh::host {
namespace {

constexpr int track_height = 22;

std::string at(double place) {
  return fmt::format("{:.2f}%", 100 * std::fmin(std::fmax(place, 0.0), 1.0));
}

std::string line(const char* kind, double from, double to, int y1, int y2) {
  return fmt::format(R"(<line class="{}" x1="{}" x2="{}" y1="{}" y2="{}"/>)", kind, at(from),
                     at(to), y1, y2);
}

} // namespace

std::string bar_mark(double from, double to, std::size_t series, const std::string& hint) {
  return element(fmt::format(R"(rect class="bar s{}" x="{}" width="{}" y="3" height="16")",
                             series % colours, at(from), at(to - from)),
                 hint.empty() ? "" : text_element("title", hint));
}

std::string interval_mark(double from, double to) {
  return std::isnan(from + to)
             ? ""
             : line("interval", from, to, 11, 11) + line("interval", from, from, 6, 16) +
                   line("interval", to, to, 6, 16);
}

std::string rule_mark(double place) { return line("rule", place, place, 0, track_height); }

std::string dot_mark(double place, double height, std::size_t series) {
  return fmt::format(R"(<circle class="dot s{}" cx="{}" cy="{:.0f}" r="2"/>)", series % colours,
                     at(place), 3 + 16 * height);
}

std::string text_mark(double place, const std::string& text) {
  return text_element(fmt::format(R"(text class="tick" x="{}" y="15" text-anchor="{}")", at(place),
                                  place <= 0   ? "start"
                                  : place >= 1 ? "end"
                                               : "middle"),
                      text);
}

std::string to_html(const RowChart& chart) {
  std::string rows;
  std::string group;
  for (const ChartRow& row : chart) {
    rows += row.group != group && !row.group.empty() ? text_element("h4", row.group) : "";
    group = row.group;
    rows += text_element("span class=\"label\"", row.label) +
            element(fmt::format(R"(svg height="{}" aria-hidden="true")", track_height), row.marks) +
            text_element("span class=\"figure\"", row.figure) + '\n';
  }
  return rows.empty() ? "" : element("div class=\"rows\"", rows);
}

std::string to_svg(const RowChart& chart, const std::string& title, const std::string& caption,
                   const std::string& style) {
  constexpr int width = 820;
  constexpr int margin = 16;
  constexpr int character = 8; // A generous width.
  constexpr std::size_t most_characters = 40;
  int label_width = 0;
  int figure_width = 0;
  for (const ChartRow& row : chart) {
    label_width = std::max<int>(
        label_width, character * static_cast<int>(std::min(width_of(row.label), most_characters)));
    figure_width = std::max<int>(figure_width, character * static_cast<int>(width_of(row.figure)));
  }
  int y = 0;
  const auto text = [&](const char* kind, int x, const std::string& words) {
    return text_element(fmt::format(R"(text class="{}" x="{}" y="{}")", kind, x, y), words) + '\n';
  };
  std::string body;
  std::string group;
  for (const ChartRow& row : chart) {
    if (std::exchange(group, row.group) != row.group) {
      y += track_height + 6;
      body += text("group", margin, shortened(row.group, 100));
    }
    y += track_height;
    body +=
        text("label", margin, shortened(row.label, most_characters)) +
        text("label", width - margin - figure_width, row.figure) +
        element(fmt::format(R"(svg x="{}" y="{}" width="{}" height="{}")", 2 * margin + label_width,
                            y - 15, width - 4 * margin - label_width - figure_width, track_height),
                row.marks);
  }
  return svg_file(width, y, title, caption, style, body);
}

} // namespace bh::host
