#include "base/shipped.hpp"
#include "report/answer.hpp"
#include "report/breakdown.hpp"
#include "report/files.hpp"
#include "report/html/charts.hpp"
#include "report/html/markup.hpp"
#include "report/kernel_tables.hpp"
#include "report/provenance.hpp"
#include "report/tables.hpp"

#include <fmt/format.h>

namespace bh::host {
namespace {

constexpr std::size_t most_findings = 12;

/// Empty without a body.
std::string explained(const std::string& text, const std::string& body) {
  return body.empty() ? "" : text_element("p class=\"help\"", text) + body;
}

std::string subsection(const std::string& title, const std::string& body) {
  return body.empty() ? "" : text_element("h3", title) + body;
}

std::string figures(const std::vector<Plot>& plots) {
  std::string all;
  for (const Plot& plot : plots) {
    all += to_html(plot);
  }
  return all.empty() ? "" : element("div class=\"plots\"", all);
}

std::string speed_section(const Overview& overview) {
  const bool compares = overview.cells().size() > overview.groups().size();
  return explained("Each ratio is against the first backend at the same settings.",
                   html_table(backend_table(overview))) +
         subsection(
             "Speed-up over the baseline",
             explained("Longer is faster. A whisker is the 95% interval. Faster or slower means "
                       "that all of it lies beyond 1%, and same that all of it lies within.",
                       compares ? to_html(speedup_chart(overview)) : "")) +
         html_table(speed_table(overview));
}

/// What the page's script needs to subtract one cell's parts from another's.
struct ScriptCell {
  std::string name;
  double ms = 0;
  std::vector<std::pair<std::string, double>> layers, ops;
  std::optional<std::size_t> baseline, backend; ///< The places of those references.
  BH_FIELDS(name, ms, layers, ops, baseline, backend)
};

std::string why_section(const Overview& overview) {
  const auto breakdowns = break_down(overview.cells());
  std::map<const CellResult*, std::size_t> places;
  for (const CellResult* cell : overview.cells()) {
    if (breakdowns.contains(cell)) {
      places.emplace(cell, places.size());
    }
  }
  const auto place_of = [&](const CellResult* cell) {
    return places.contains(cell) ? std::optional(places.at(cell)) : std::nullopt;
  };
  std::vector<ScriptCell> cells(places.size());
  for (const auto& [cell, place] : places) {
    const auto& [layers, ops] = breakdowns.at(cell);
    cells[place] = {printable(overview.full_name_of(*cell)),
                    cell->median_ms(),
                    {layers.begin(), layers.end()},
                    {ops.begin(), ops.end()},
                    place_of(overview.reference_of(*cell, Reference::baseline)),
                    place_of(overview.reference_of(*cell, Reference::backend))};
  }
  std::string data;
  for (const char c : write_json(cells)) {
    data += c == '<' ? "\\u003c" : std::string(1, c);
  }
  return html_list(findings_of(overview, most_findings)) +
         subsection(
             "Any two cells",
             explained("Each launch group was timed alone. Where backends fuse differently, layers "
                       "are lumped together until they line up. The rest of the step is gaps "
                       "between kernels, less the time that kernels overlap.",
                       cells.size() < 2
                           ? ""
                           : R"(<div id="why"></div>)" +
                                 element(R"(script type="application/json" id="parts")", data)));
}

std::string phase_section(const Overview& overview) {
  const Table table = phase_table(overview);
  std::string legend;
  for (std::size_t i = 0; i < phase_names.size(); ++i) {
    if (std::ranges::count(table.titles, phase_names.at(i) + std::string(" ms")) != 0) {
      legend += element("span", element(R"(svg width="16" height="22")", bar_mark(0, 1, i + 2)) +
                                    phase_names.at(i));
    }
  }
  return table.empty() ? ""
                       : element("div class=\"legend\"", legend) + to_html(phase_chart(overview)) +
                             html_fold("The figures", html_table(table));
}

std::string kernel_section(const Overview& overview) {
  std::string all;
  for (const CellResult* cell : overview.cells()) {
    if (!cell->ok()) {
      continue;
    }
    all += html_fold(overview.full_name_of(*cell),
                     subsection("Op types", html_table(op_table(*cell))) +
                         subsection("Kernels", html_table(kernel_table(*cell))) +
                         subsection("Convolutions alone", html_table(conv_layer_table(*cell))) +
                         subsection("Engine of each layer", html_table(engine_table(*cell))) +
                         subsection("Launch groups", html_table(launch_group_table(*cell))));
  }
  return explained(
      "Click a column's title to sort by it. A run with --profile adds the kernels by name.", all);
}

std::string command_section(const Overview& overview) {
  std::string all;
  for (const CellResult* cell : overview.cells()) {
    all += text_element("dt", overview.full_name_of(*cell)) +
           element("dd", text_element("code", repeat_command(overview.results(), *cell))) + '\n';
  }
  return all.empty() ? "" : element("dl", all);
}

std::vector<std::pair<std::string, std::string>> sections_of(const Overview& overview) {
  const Figure joules = figure_in(&CellResult::telemetry, &Telemetry::joules_per_step);
  return {
      {"Speed", speed_section(overview)},
      {"Notes", html_list(notes_of(overview))},
      {"Why", why_section(overview)},
      {"Step times", explained("Each dot is a sample, from the first at the top of its row to the "
                               "last at the bottom. Those beyond the scale lie at its ends.",
                               to_html(distribution_chart(overview)))},
      {"Phases", phase_section(overview)},
      {"Memory and energy",
       subsection("Peak memory",
                  to_html(amount_chart(overview, &CellResult::peak_memory_bytes, 1 << 20, "MiB"))) +
           subsection("Energy per step", to_html(amount_chart(overview, joules, 1, "J"))) +
           html_table(cost_table(overview))},
      {"Error", explained("The check that came nearest to its tolerance, which is the dashed line. "
                          "Errors are relative, against the oracle.",
                          to_html(error_chart(overview)))},
      {"Loss and accuracy",
       figures(training_plots(overview)) + html_table(training_table(overview))},
      {"Roofline", explained("Each point is a convolution or a linear layer in one pass. Under the "
                             "slope, memory bounds it; under the flat part, arithmetic. A point "
                             "whose data stays in the cache can lie on a steeper slope.",
                             figures(roofline_plots(overview)))},
      {"Kernels", kernel_section(overview)},
      {"Environment", element("div class=\"wraps\"", html_table(environment_table(overview)))},
      {"Repeat a cell", command_section(overview)}};
}

} // namespace

std::string render_html(const Overview& overview) {
  std::string links;
  std::string sections;
  int number = 0;
  for (const auto& [title, body] : sections_of(overview)) {
    if (!body.empty()) {
      links += text_element(fmt::format("a href=\"#s{}\"", ++number), title);
      sections +=
          element(fmt::format("section id=\"s{}\"", number), text_element("h2", title) + body) +
          '\n';
    }
  }
  const std::string& question = entry_of(overview.results().scenario, "description").text;
  const std::string head =
      R"(<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">)"
      R"(<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; )"
      R"(style-src 'unsafe-inline'; script-src 'unsafe-inline'"><link rel="icon" href="data:,">)" +
      text_element("title", overview.name() + " - bench-host") +
      element("style", shipped_text("report/charts.css") + shipped_text("report/page.css"));
  const std::string header =
      text_element("h1", overview.name()) +
      (question.empty() ? "" : text_element("p class=\"question\"", question)) +
      text_element("p class=\"help\"", overview.subtitle()) +
      element("div class=\"answer\"", html_list(answer_of(overview))) + element("nav", links);
  return "<!DOCTYPE html>\n" +
         element("html lang=\"en\"",
                 element("head", head) +
                     element("body", element("header", header) + element("main", sections) +
                                         element("script", shipped_text("report/page.js")))) +
         '\n';
}

std::string render_chart(const Overview& overview) {
  return to_svg(speedup_chart(overview),
                overview.name() + ": speed-up over the baseline, with 95% intervals",
                overview.subtitle(), shipped_text("report/charts.css"));
}

} // namespace bh::host
