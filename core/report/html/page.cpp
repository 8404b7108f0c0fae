#include "base/shipped.hpp"
#include "report/answer.hpp"
#include "report/breakdown.hpp"
#include "report/files.hpp"
#include "report/html/charts.hpp"
#include "report/html/markup.hpp"
#include "report/kernel_tables.hpp"
#include "report/precisions.hpp"
#include "report/provenance.hpp"
#include "report/rates.hpp"
#include "report/single_ops.hpp"
#include "report/tables.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>

#include <ranges>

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
  const std::string all = concatenated(plots, [](const Plot& plot) { return to_html(plot); });
  return all.empty() ? "" : element("div class=\"plots\"", all);
}

std::string history_section(const Overview& overview, const History& history) {
  if (history.empty()) {
    return "";
  }
  return explained(
             "Lower is faster. A whisker spans the middle 80% of a run's rounds. Speed and the "
             "sections after it show each cell's latest run.",
             figures(history_plots(overview, history))) +
         html_table(history_table(overview, history)) +
         html_fold("Every run", html_table(speed_table(overview)));
}

std::string curve_section(const Overview& overview, const std::vector<CurveSet>& sets) {
  std::string all;
  for (const CurveSet& set : sets) {
    const std::string title =
        fmt::format("{}{} {}", set.title, set.title.empty() ? "By" : ", by", axis_title(set.axis));
    const std::string plots = figures(curve_plots(overview, set));
    all += sets.size() > 1 ? subsection(title, plots) : plots;
  }
  return explained("A ring marks each curve's highest throughput. In the table below, \"of best\" "
                   "is a share of that.",
                   all);
}

/// Curves take the place of the bars.
std::string speed_section(const Overview& overview, bool has_curves) {
  const bool has_floor = std::ranges::any_of(overview.cells(), [&](const CellResult* cell) {
    return share_of_peak(overview, *cell) || step_floor_ms(overview, *cell);
  });
  const std::string table = html_table(speed_table(overview));
  return explained("Speed-up over the baseline: longer is faster. A whisker is the 95% interval. "
                   "Faster or slower means that all of it lies beyond 1%, and same that all of it "
                   "lies within.",
                   has_real_speedup(overview) && !has_curves ? to_html(speedup_chart(overview))
                                                             : "") +
         table +
         (has_floor ? text_element(
                          "p class=\"help\"",
                          "The floor is the time that the FLOPs or the least bytes would take at "
                          "the device's peak rates, which were measured for each precision.")
                    : "");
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
  const std::string data = boost::replace_all_copy(write_json(cells), "<", "\\u003c");
  const bool has_attention =
      std::ranges::any_of(breakdowns | std::views::values,
                          [](const Breakdown& parts) { return parts.ops.contains("attention"); });
  return html_list(findings_of(overview, most_findings)) +
         (has_attention
              ? text_element("p class=\"help\"", "A linear layer on each token is listed as conv, "
                                                 "since it is a 1x1 convolution.")
              : "") +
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
  return html_fold("The command that repeats each cell", all.empty() ? "" : element("dl", all));
}

using Sections = std::vector<std::pair<std::string, std::string>>;

Sections detail_sections(const Overview& overview) {
  const Figure joules = figure_in(&CellResult::telemetry, &Telemetry::joules_per_step);
  return {
      {"Loss and accuracy",
       figures(training_plots(overview)) + html_table(training_table(overview))},
      {"Step times", explained("Each dot is a sample, from the first at the top of its row to the "
                               "last at the bottom. Those beyond the scale lie at its ends.",
                               to_html(distribution_chart(overview)))},
      {"Phases", phase_section(overview)},
      {"Other figures",
       subsection("Energy per step", to_html(amount_chart(overview, joules, "J"))) +
           html_table(cost_table(overview))},
      {"Error", explained("The check that came nearest to its tolerance, which is the dashed line. "
                          "Errors are relative, against the oracle.",
                          to_html(error_chart(overview)))},
      {"Roofline", explained("Each point is a convolution or a linear layer in one pass. Under the "
                             "slope, memory bounds it; under the flat part, arithmetic. A point "
                             "whose data stays in the cache can lie on a steeper slope.",
                             figures(roofline_plots(overview)))},
      {"Kernels", kernel_section(overview)}};
}

/// The figures, their explanation and their caveats, and then the details.
Sections sections_of(const Overview& overview) {
  const History history = history_of(overview);
  const ResultsDocument latest_cells =
      history.empty() ? ResultsDocument() : latest_results(overview, history);
  const Overview latest(latest_cells);
  const Overview& shown = history.empty() ? overview : latest;
  const std::vector<CurveSet> sets = curve_sets(shown);
  const Sections speeds{
      {"Curves", curve_section(shown, sets)},
      {"Speed", speed_section(shown, !sets.empty())},
      {"Single ops", subsection("What replacing gains", html_table(op_gain_table(shown))) +
                         subsection("Each pass", html_table(op_pass_table(shown)))}};
  Sections all{{"History", history_section(overview, history)},
               {"Why", why_section(overview)},
               {"Notes", html_list(notes_of(overview))}};
  all.insert(history.empty() ? all.begin() : all.end(), speeds.begin(), speeds.end());
  std::ranges::copy(detail_sections(shown), std::back_inserter(all));
  const std::string facts = element("div class=\"wraps\"", html_table(environment_table(overview)));
  all.emplace_back("Environment", (history.empty() ? facts : html_fold("Of each run", facts)) +
                                      command_section(shown));
  return all;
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
  const auto chart = [&](const auto& content, const std::string& title) {
    return to_svg(content, overview.name() + ": " + title, overview.subtitle(),
                  shipped_text("report/charts.css"));
  };
  if (const History history = history_of(overview); !history.empty()) {
    return chart(history_plots(overview, history), "from run to run");
  }
  if (const std::vector<CurveSet> sets = curve_sets(overview); !sets.empty()) {
    std::vector<Plot> plots;
    for (const CurveSet& set : sets) {
      for (Plot& plot :
           set.axis == sets[0].axis ? curve_plots(overview, set) : std::vector<Plot>()) {
        plot.title += set.title.empty() ? "" : ": " + set.title;
        plots.push_back(std::move(plot));
      }
    }
    return chart(plots, "by " + axis_title(sets[0].axis));
  }
  if (has_real_speedup(overview)) {
    return chart(speedup_chart(overview), "speed-up over the baseline, with 95% intervals");
  }
  return std::ranges::any_of(overview.cells(), &CellResult::is_emulated)
             ? chart(amount_chart(overview, peak_mib, "MiB"), "peak memory")
             : chart(amount_chart(overview, &CellResult::median_ms, "ms"), "time per step");
}

} // namespace bh::host
