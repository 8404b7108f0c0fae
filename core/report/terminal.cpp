#include "report/terminal.hpp"

#include "report/answer.hpp"
#include "report/profile_text.hpp"
#include "report/tables.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <numeric>

namespace bh::host {
namespace {

constexpr std::size_t most_label_width = 62;
constexpr std::size_t findings_shown = 3;

std::size_t label_width(const Table& table) {
  std::vector<std::size_t> widths(table.labels);
  std::transform(table.titles.begin(), table.titles.begin() + std::ssize(widths), widths.begin(),
                 width_of);
  for (const Section& section : table.sections) {
    for (const Line& line : section.lines) {
      for (std::size_t i = 0; i < table.labels; ++i) {
        widths[i] = std::max(widths[i], width_of(line[i].text));
      }
    }
  }
  return std::accumulate(widths.begin(), widths.end(), 2 * widths.size());
}

/// Puts a number in place of each line's labels, and returns the key to them. Cutting the labels
/// short could make two alike.
std::string number_lines(Table& table) {
  const auto labels = static_cast<std::ptrdiff_t>(table.labels);
  std::string key;
  std::map<std::string, std::size_t> numbers;
  for (Section& section : table.sections) {
    for (Line& line : section.lines) {
      Row parts;
      for (std::size_t i = 0; i < table.labels; ++i) {
        parts.push_back(table.titles[i] + " " + line[i].text);
      }
      const auto [known, fresh] =
          numbers.try_emplace(fmt::format("{}", fmt::join(parts, ", ")), numbers.size() + 1);
      line.erase(line.begin() + 1, line.begin() + labels);
      line[0].text = fmt::format("[{}]", known->second);
      key += fresh ? wrapped(line[0].text + " " + known->first) : "";
    }
  }
  table.titles.erase(table.titles.begin() + 1, table.titles.begin() + labels);
  table.titles[0] = "cell";
  table.labels = 1;
  return key;
}

} // namespace

bool wants_colour() {
  const char* refusal = std::getenv("NO_COLOR");
  const char* kind = std::getenv("TERM");
  return isatty(STDOUT_FILENO) != 0 && (refusal == nullptr || refusal[0] == '\0') &&
         (kind == nullptr || std::string_view(kind) != "dumb");
}

std::string render_table(Table table, bool colour) {
  if (table.empty()) {
    return "";
  }
  const std::string key = label_width(table) > most_label_width ? number_lines(table) : "";
  constexpr int bold = 1;
  constexpr std::array codes{0, 32, 31, 2}; // By tone.
  std::vector<Row> rows{table.titles};
  std::vector<std::vector<int>> styles{std::vector(table.titles.size(), bold)};
  for (const Section& section : table.sections) {
    if (!section.title.empty()) {
      rows.push_back({section.title + ":"});
      styles.push_back({bold});
    }
    for (const Line& line : section.lines) {
      std::ranges::transform(line, std::back_inserter(rows.emplace_back()), &Entry::text);
      std::ranges::transform(
          line, std::back_inserter(styles.emplace_back()),
          [&](const Entry& entry) { return codes.at(static_cast<std::size_t>(entry.tone)); });
      rows.back()[0].insert(0, section.title.empty() ? "" : "  ");
    }
  }
  const auto paint = [&](std::size_t row, std::size_t column, const std::string& text) {
    const int style = styles[row][column];
    return colour && style != 0 ? fmt::format("\x1b[{}m{}\x1b[0m", style, text) : text;
  };
  return key + fitted_columns(rows, table.labels, paint) + '\n';
}

std::string render_terminal(const Overview& overview, bool colour) {
  std::string text = render_conv_layers(overview.results().cells);
  for (const CellResult* cell : overview.cells()) {
    text += cell->profile ? render_profile(*cell, Detail::summary) + '\n' : "";
  }
  text += wrapped(overview.name() + ": " + overview.subtitle()) + '\n';
  for (const auto make : {speed_table, cost_table, training_table, phase_table}) {
    text += render_table(make(overview), colour);
  }
  for (const Row& sentences :
       {answer_of(overview), findings_of(overview, findings_shown), notes_of(overview)}) {
    for (const std::string& sentence : sentences) {
      text += wrapped(sentence);
    }
    text += sentences.empty() ? "" : "\n";
  }
  return text;
}

} // namespace bh::host
