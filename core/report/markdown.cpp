#include "report/markdown.hpp"

#include "report/answer.hpp"
#include "report/files.hpp"
#include "report/provenance.hpp"
#include "report/single_ops.hpp"
#include "report/tables.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace bh::host {
namespace {

constexpr std::size_t most_findings = 8;

/// Escapes what Markdown would interpret, anywhere in a line.
std::string escaped(const std::string& raw) {
  const std::string text = printable(raw);
  const auto in_word = [&](std::size_t i) {
    return i < text.size() && std::isalnum(static_cast<unsigned char>(text[i])) != 0;
  };
  std::string safe;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    const bool special = std::string_view("\\`*[]|~#$").find(c) != std::string_view::npos ||
                         (c == '_' && !(in_word(i - 1) && in_word(i + 1))) ||
                         (i == 0 && (c == '-' || c == '+'));
    // A zero-width space keeps "@name" from being a mention, and an address from being a link.
    const bool links = c == '@' || (c == ':' && text.compare(i, 3, "://") == 0) ||
                       (c == '.' && i >= 3 && text.compare(i - 3, 3, "www") == 0);
    safe += c == '<'   ? "&lt;"
            : c == '>' ? "&gt;"
            : c == '&' ? "&amp;"
            : links    ? std::string("&#8203;") + c + "&#8203;"
                       : std::string(special ? "\\" : "") + c;
  }
  return safe;
}

std::string folded(const std::string& title, const std::string& body) {
  return body.empty() ? ""
                      : "<details><summary>" + title + "</summary>\n\n" + body + "</details>\n\n";
}

} // namespace

std::string markdown_list(const Row& sentences) {
  const auto item = [](const std::string& sentence) { return "- " + escaped(sentence) + '\n'; };
  return sentences.empty() ? "" : concatenated(sentences, item) + '\n';
}

std::string markdown_table(const Table& table) {
  if (table.empty()) {
    return "";
  }
  const auto line_of = [&](Row texts) {
    texts.resize(table.titles.size());
    return fmt::format("| {} |\n", fmt::join(texts, " | "));
  };
  const Row titles = to_vector(table.titles, escaped);
  Row rules(table.labels, "---");
  rules.resize(titles.size(), "--:");
  std::string text = line_of(titles) + line_of(rules);
  for (const Section& section : table.sections) {
    text += !table.shows_title(section) ? "" : line_of({"**" + escaped(section.title) + "**"});
    for (const Line& line : section.lines) {
      text += line_of(to_vector(line, [](const Entry& entry) {
        return entry.tone == Tone::good ? "**" + escaped(entry.text) + "**" : escaped(entry.text);
      }));
    }
  }
  return text + '\n';
}

std::string render_markdown(const Overview& overview) {
  std::string text =
      "## " + escaped(overview.name()) + "\n\n" + escaped("On " + overview.subtitle()) + ".\n\n";
  text += markdown_list(answer_of(overview));
  text += markdown_table(main_table(overview));
  text += folded("Why", markdown_list(findings_of(overview, most_findings)));
  text += markdown_list(notes_of(overview));
  std::string tables;
  for (const auto make : {speed_table, op_pass_table, cost_table, training_table, phase_table}) {
    tables += markdown_table(make(overview));
  }
  text += folded("All figures", tables);
  return text + folded("Environment", markdown_table(environment_table(overview)));
}

} // namespace bh::host
