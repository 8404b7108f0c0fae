#include "base/json.hpp"
#include "base/summary.hpp"
#include "report/breakdown.hpp"
#include "report/html/charts.hpp"
#include "report/tables.hpp"
#include "step/observer.hpp"

#include <fmt/format.h>

namespace bh::host {
namespace {

constexpr std::size_t most_dots = 200;

/// `fill` sets the figure and the marks, or leaves the figure empty to leave the row out.
RowChart chart_of(const Overview& overview,
                  const std::function<void(const Json&, ChartRow&)>& fill) {
  RowChart chart;
  for (const CellGroup& group : overview.groups()) {
    for (const Json* cell : group.cells) {
      ChartRow row{group.title, overview.name_of(*cell), ""};
      fill(*cell, row);
      if (!row.figure.empty()) {
        chart.push_back(std::move(row));
      }
    }
  }
  return chart;
}

double largest(const Overview& overview, const std::string& pointer) {
  double most = 0;
  for (const Json* cell : overview.cells()) {
    most = (*cell)["status"] == "ok" ? std::fmax(most, number_at(*cell, pointer)) : most;
  }
  return most;
}

/// None for a cell that was found wrong, or failed, after it was timed.
std::vector<double> offsets_of(const Json& cell) {
  std::vector<double> offsets;
  if (cell["status"] != "ok") {
    return offsets;
  }
  for (const Json& sample : list_at(cell, "/step_ms/samples")) {
    offsets.push_back(sample.get<double>() / number_at(cell, "/step_ms/median") - 1);
  }
  return offsets;
}

} // namespace

RowChart speedup_chart(const Overview& overview) {
  const double most = largest(overview, "/speedup");
  const double end =
      1.02 * std::min(std::max(most, largest(overview, "/versus/baseline/high")), 1.5 * most);
  return chart_of(overview, [&](const Json& cell, ChartRow& row) {
    const double speedup = number_at(cell, "/speedup");
    if (std::isnan(speedup)) {
      row.figure = cell["status"] == "ok" ? "no speed-up" : status_text(cell);
      return;
    }
    const std::string verdict = text_at(cell, "/versus/baseline/verdict");
    row.figure =
        fmt::format("{}{} {}, {} ms", cell.value("emulated", false) ? "~" : "", times(speedup),
                    verdict.empty()     ? "baseline"
                    : verdict == "none" ? "no verdict"
                                        : verdict,
                    rounded(number_at(cell, "/step_ms/median")));
    row.marks = bar_mark(0, speedup / end, overview.series_of(cell)) + rule_mark(1 / end) +
                interval_mark(number_at(cell, "/versus/baseline/low") / end,
                              number_at(cell, "/versus/baseline/high") / end);
  });
}

RowChart distribution_chart(const Overview& overview) {
  std::vector<double> distances{0};
  for (const Json* cell : overview.cells()) {
    std::ranges::transform(offsets_of(*cell), std::back_inserter(distances),
                           [](double x) { return std::abs(x); });
  }
  const double reach = std::ceil(100 * percentile(distances, 98) + 0.01) / 100;
  RowChart chart = chart_of(overview, [&](const Json& cell, ChartRow& row) {
    const std::vector<double> offsets = offsets_of(cell);
    row.marks = rule_mark(0.5);
    for (std::size_t i = 0; i < offsets.size(); i += 1 + offsets.size() / most_dots) {
      row.marks += dot_mark(0.5 + offsets[i] / reach / 2,
                            static_cast<double>(i) / static_cast<double>(offsets.size()),
                            overview.series_of(cell));
    }
    if (!offsets.empty()) {
      row.figure = fmt::format("{} to {} ms", rounded(number_at(cell, "/step_ms/min")),
                               rounded(number_at(cell, "/step_ms/max")));
    }
  });
  if (!chart.empty()) {
    chart.push_back({"", "", "",
                     text_mark(0, fmt::format("-{:g}%", 100 * reach)) + text_mark(0.5, "median") +
                         text_mark(1, fmt::format("+{:g}%", 100 * reach))});
  }
  return chart;
}

RowChart phase_chart(const Overview& overview) {
  return chart_of(overview, [&](const Json& cell, ChartRow& row) {
    if (cell["status"] != "ok" || has_disturbed_phases(cell)) {
      return;
    }
    double start = 0;
    double most = 0;
    for (std::size_t i = 0; i < phase_names.size(); ++i) {
      const std::string phase = phase_names.at(i);
      if (const double share = number_at(cell, "/phases/" + phase + "/share"); share > 0) {
        const std::string hint = fmt::format("{} {:.0f}%", phase, 100 * share);
        row.marks += bar_mark(start, start + share, i + 2, hint);
        row.figure = share > most ? hint : row.figure;
        start += share;
        most = std::max(most, share);
      }
    }
  });
}

RowChart amount_chart(const Overview& overview, const std::string& pointer, double unit,
                      const std::string& unit_name) {
  const double end = largest(overview, pointer);
  return chart_of(overview, [&](const Json& cell, ChartRow& row) {
    if (const double amount = number_at(cell, pointer); amount > 0 && cell["status"] == "ok") {
      row.figure = rounded(amount / unit) + " " + unit_name;
      row.marks = bar_mark(0, amount / end, overview.series_of(cell));
    }
  });
}

RowChart error_chart(const Overview& overview) {
  constexpr double limit = 0.8; // The tolerance's place on the track.
  return chart_of(overview, [&](const Json& cell, ChartRow& row) {
    double worst = -1;
    for (const std::string check :
         {"group", "loss", "output", "gradient", "statistics", "update"}) {
      const double tolerance = number_at(cell, "/verification/" + check + "/tolerance");
      // An error that is not finite is stored as null.
      const double error =
          std::fmin(number_at(cell, "/verification/" + check + "/error"), HUGE_VAL);
      // The update's allowance is one of roundings, which a right cell uses about half of.
      if (error / tolerance > worst && (check != "update" || error > tolerance)) {
        worst = error / tolerance;
        row.figure = fmt::format("{}{} {:.1e} of {:.1e}", worst > 1 ? "WRONG: " : "",
                                 check == "group" ? "kernel" : check, error, tolerance);
      }
    }
    row.marks = bar_mark(0, limit * worst, overview.series_of(cell)) + rule_mark(limit);
  });
}

} // namespace bh::host
