#include "report/html/markup.hpp"

#include "base/ranges.hpp"

#include <fmt/format.h>

#include <array>

namespace bh::host {
namespace {

std::string html_line(const Table& table, const Line& line) {
  constexpr std::array tones{"", " good", " bad", " faint"};
  std::string cells;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const Entry& entry = line[i];
    const std::size_t span = i + 1 == line.size() ? table.titles.size() - i : 1;
    const std::string classes = fmt::format("{}{}", i < table.labels || span > 1 ? " l" : "",
                                            tones.at(static_cast<std::size_t>(entry.tone)));
    cells += text_element(
        "td" + (classes.empty() ? "" : fmt::format(" class=\"{}\"", classes.substr(1))) +
            (std::isfinite(entry.order) ? fmt::format(" data-n=\"{:g}\"", entry.order) : "") +
            (span > 1 ? fmt::format(" colspan=\"{}\"", span) : ""),
        entry.text);
  }
  return element("tr", cells) + '\n';
}

} // namespace

std::string escape(const std::string& text) {
  std::string safe;
  for (const char c : printable(text)) {
    safe += c == '<'   ? "&lt;"
            : c == '>' ? "&gt;"
            : c == '&' ? "&amp;"
            : c == '"' ? "&quot;"
                       : std::string(1, c);
  }
  return safe;
}

std::string element(const std::string& opening, const std::string& inner) {
  return fmt::format("<{}>{}</{}>", opening, inner, opening.substr(0, opening.find(' ')));
}

std::string text_element(const std::string& opening, const std::string& text) {
  return element(opening, escape(text));
}

std::string html_list(const Row& texts) {
  const auto item = [](const std::string& text) { return text_element("li", text) + '\n'; };
  return texts.empty() ? "" : element("ul", concatenated(texts, item));
}

std::string html_table(const Table& table) {
  if (table.empty()) {
    return "";
  }
  std::string head;
  for (std::size_t i = 0; i < table.titles.size(); ++i) {
    head += element(i < table.labels ? "th class=\"l\"" : "th",
                    text_element("button", table.titles[i]));
  }
  std::string bodies;
  for (const Section& section : table.sections) {
    std::string lines;
    if (table.shows_title(section)) {
      lines =
          element("tr class=\"title\"",
                  text_element(fmt::format("th class=\"l\" colspan=\"{}\"", table.titles.size()),
                               section.title));
    }
    for (const Line& line : section.lines) {
      lines += html_line(table, line);
    }
    bodies += element("tbody", lines);
  }
  return element("div class=\"scroll\"",
                 element("table", element("thead", element("tr", head)) + bodies));
}

std::string html_fold(const std::string& text, const std::string& inner) {
  return inner.empty() ? "" : element("details", text_element("summary", text) + inner);
}

std::string svg_file(int width, int height, const std::string& title, const std::string& caption,
                     const std::string& style, const std::string& body) {
  const auto characters = static_cast<std::size_t>(width);
  const std::string heading =
      text_element(R"(text class="title" x="16" y="28")", shortened(title, characters / 9)) +
      text_element(R"(text class="tick" x="16" y="48")", shortened(caption, characters * 2 / 13));
  return element(fmt::format(R"(svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {0} {1}" )"
                             R"(width="{0}" height="{1}")",
                             width, height + 76),
                 "<desc>A chart by bench-host</desc>" + element("style", style) +
                     R"(<rect class="paper" width="100%" height="100%" rx="6"/>)" + heading +
                     element("g transform=\"translate(0,56)\"", body)) +
         '\n';
}

} // namespace bh::host
