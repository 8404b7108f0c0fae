#include "report/terminal.hpp"

#include "report/answer.hpp"
#include "report/history.hpp"
#include "report/profile_text.hpp"
#include "report/single_ops.hpp"
#include "report/tables.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <numeric>
#include <sstream>

namespace bh::host {
namespace {

constexpr std::size_t most_label_width = 62;
constexpr std::size_t findings_shown = 8;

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
      line[0].text = fmt::format("[{}]", known->second);
      key += fresh ? wrapped(line[0].text + " " + known->first) : "";
    }
  }
  table.erase_columns(1, table.labels - 1);
  table.titles[0] = "cell";
  return key;
}

/// A table's text, with an escape code for each entry.
struct StyledRows {
  explicit StyledRows(const Table& table)
      : rows{table.titles}, styles{std::vector(table.titles.size(), bold)} {
    constexpr std::array codes{0, 32, 31, 2}; // By tone.
    for (const Section& section : table.sections) {
      std::istringstream title(table.shows_title(section) ? wrapped(section.title + ":", "") : "");
      for (std::string part; std::getline(title, part);) {
        rows.push_back({part});
        styles.push_back({bold});
      }
      for (const Line& line : section.lines) {
        rows.push_back(to_vector(line, &Entry::text));
        styles.push_back(to_vector(line, [&](const Entry& entry) {
          return codes.at(static_cast<std::size_t>(entry.tone));
        }));
        rows.back()[0].insert(0, table.shows_title(section) ? "  " : "");
      }
    }
  }

  static constexpr int bold = 1;
  std::vector<Row> rows;
  std::vector<std::vector<int>> styles;
};

bool fits_line(const Table& table) {
  return width_of_columns(StyledRows(table).rows) <= line_width;
}

/// Without as many of the columns below the rank `kept` as are in the way.
Table narrowed(Table table, Rank kept) {
  while (!table.ranks.empty() && std::ranges::min(table.ranks) < kept && !fits_line(table)) {
    const auto least = std::ranges::min_element(table.ranks);
    table.erase_columns(table.labels + (least - table.ranks.begin()), 1);
    table.ranks.erase(least);
  }
  return table;
}

std::string paragraph(const Row& sentences) {
  const auto lines = [](const std::string& sentence) { return wrapped(sentence); };
  return sentences.empty() ? "" : concatenated(sentences, lines) + '\n';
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
  if (table.section_labels > 0 && !fits_line(narrowed(table, Rank::main))) {
    table.erase_columns(0, std::exchange(table.section_labels, 0));
  }
  const std::string key = label_width(table) > most_label_width ? number_lines(table) : "";
  table = narrowed(table, Rank::time);
  const StyledRows styled(table);
  const auto paint = [&](std::size_t row, std::size_t column, const std::string& text) {
    const int style = styled.styles[row][column];
    return colour && style != 0 ? fmt::format("\x1b[{}m{}\x1b[0m", style, text) : text;
  };
  return key + fitted_columns(styled.rows, table.labels, paint) + '\n';
}

std::string render_terminal(const Overview& overview, bool colour, bool details) {
  std::string text = render_conv_layers(overview.results().cells);
  for (const CellResult* cell : overview.cells()) {
    text += cell->profile ? render_profile(*cell, Detail::summary) + '\n' : "";
  }
  text += wrapped(overview.name() + ": " + overview.subtitle()) + '\n';
  if (details) {
    text += render_table(history_table(overview, history_of(overview)), colour);
    for (const auto make :
         {speed_table, op_pass_table, op_gain_table, cost_table, training_table, phase_table}) {
      text += render_table(make(overview), colour);
    }
    return text + paragraph(answer_of(overview)) +
           paragraph(findings_of(overview, findings_shown)) + paragraph(notes_of(overview));
  }
  text += render_table(main_table(overview), colour);
  return text + paragraph(answer_of(overview)) + paragraph(notes_of(overview, Detail::summary)) +
         wrapped("For more, open report.html in this folder, or run: bench-host report FOLDER "
                 "--details");
}

} // namespace bh::host
