#include "base/summary.hpp"
#include "report/breakdown.hpp"
#include "report/html/charts.hpp"
#include "report/op_series.hpp"
#include "report/tables.hpp"

#include <fmt/format.h>

namespace bh::host {
namespace {

constexpr std::size_t most_dots = 200;

/// `fill` sets the figure and the marks, or leaves the figure empty to leave the row out.
RowChart chart_of(const Overview& overview,
                  const std::function<void(const CellResult&, ChartRow&)>& fill) {
  RowChart chart;
  for (const CellGroup& group : overview.groups()) {
    for (const CellResult* cell : group.cells) {
      ChartRow row{group.title, overview.name_of(*cell), ""};
      fill(*cell, row);
      if (!row.figure.empty()) {
        chart.push_back(std::move(row));
      }
    }
  }
  return chart;
}

double largest(const Overview& overview, const Figure& figure) {
  double most = 0;
  for (const CellResult* cell : overview.cells()) {
    most = cell->ok() ? std::fmax(most, or_nan(figure(*cell))) : most;
  }
  return most;
}

/// None for a cell that was found wrong, or failed, after it was timed.
std::vector<double> offsets_of(const CellResult& cell) {
  std::vector<double> offsets = cell.ok() ? cell.step_ms->samples : std::vector<double>();
  std::ranges::for_each(offsets, [&](double& ms) { ms = ms / cell.median_ms() - 1; });
  return offsets;
}

} // namespace

RowChart speedup_chart(const Overview& overview) {
  const auto versus = [](const CellResult& cell) {
    return cell.against(Reference::baseline).value_or(Versus());
  };
  const double most = largest(overview, &CellResult::speedup);
  const double highest =
      largest(overview, [&](const CellResult& cell) { return versus(cell).high; });
  const double end = 1.02 * std::min(std::max(most, highest), 1.5 * most);
  std::set<const CellResult*> alone;
  for (const CellGroup& group : overview.groups()) {
    alone.insert(group.cells.size() == 1 ? group.cells[0] : nullptr);
  }
  return chart_of(overview, [&](const CellResult& cell, ChartRow& row) {
    const double speedup = or_nan(cell.speedup);
    if (alone.contains(&cell)) {
      return;
    }
    if (std::isnan(speedup)) {
      row.figure = cell.ok() ? "no speed-up" : status_text(cell);
      return;
    }
    row.figure = fmt::format("{}{}{}, {}", cell.is_emulated() ? "~" : "",
                             cell.against(Reference::baseline) ? times(speedup) + ", " : "",
                             baseline_verdict(cell), step_time(cell.median_ms()));
    row.marks = bar_mark(0, speedup / end, overview.series_of(cell)) + rule_mark(1 / end) +
                interval_mark(versus(cell).low / end, versus(cell).high / end);
  });
}

RowChart distribution_chart(const Overview& overview) {
  std::vector<double> distances{0};
  for (const CellResult* cell : overview.cells()) {
    std::ranges::transform(offsets_of(*cell), std::back_inserter(distances),
                           [](double x) { return std::abs(x); });
  }
  const double reach = std::ceil(100 * percentile(distances, 98) + 0.01) / 100;
  RowChart chart = chart_of(overview, [&](const CellResult& cell, ChartRow& row) {
    const std::vector<double> offsets = offsets_of(cell);
    row.marks = rule_mark(0.5);
    for (std::size_t i = 0; i < offsets.size(); i += 1 + offsets.size() / most_dots) {
      row.marks += dot_mark(0.5 + offsets[i] / reach / 2,
                            static_cast<double>(i) / static_cast<double>(offsets.size()),
                            overview.series_of(cell));
    }
    if (!offsets.empty()) {
      row.figure =
          fmt::format("{} to {} ms", rounded(cell.step_ms->min), rounded(cell.step_ms->max));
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
  return chart_of(overview, [&](const CellResult& cell, ChartRow& row) {
    double start = 0;
    double most = 0;
    for (std::size_t i = 0; cell.ok() && !is_op_cell(cell) && i < phase_names.size(); ++i) {
      if (const double share = phase_share(cell, static_cast<Phase>(i)); share > 0) {
        const std::string hint = fmt::format("{} {:.0f}%", phase_names.at(i), 100 * share);
        row.marks += bar_mark(start, start + share, i + 2, hint);
        row.figure = share > most ? hint : row.figure;
        start += share;
        most = std::max(most, share);
      }
    }
  });
}

RowChart amount_chart(const Overview& overview, const Figure& figure, const std::string& unit) {
  const double end = largest(overview, figure);
  return chart_of(overview, [&](const CellResult& cell, ChartRow& row) {
    if (const double amount = or_nan(figure(cell)); amount > 0 && cell.ok()) {
      row.figure = rounded(amount) + " " + unit;
      row.marks = bar_mark(0, amount / end, overview.series_of(cell));
    }
  });
}

RowChart error_chart(const Overview& overview) {
  constexpr double limit = 0.8; // The tolerance's place on the track.
  return chart_of(overview, [&](const CellResult& cell, ChartRow& row) {
    double worst = -1;
    const VerificationResult checks = cell.verification.value_or(VerificationResult());
    for (const auto& [name, check] : {std::pair{"kernel", &checks.group},
                                      {"loss", &checks.loss},
                                      {"output", &checks.output},
                                      {"gradient", &checks.gradient},
                                      {"statistics", &checks.statistics},
                                      {"update", &checks.update}}) {
      const double tolerance = check->value_or(WorstError()).tolerance;
      // An error that is not finite is stored as null.
      const double error = std::fmin(check->value_or(WorstError()).error, HUGE_VAL);
      // A correct update uses about half of its tolerance, so it is shown only where it fails.
      if (error / tolerance > worst && (check != &checks.update || error > tolerance)) {
        worst = error / tolerance;
        row.figure = fmt::format("{}{} {:.1e} of {:.1e}", worst > 1 ? "WRONG: " : "", name, error,
                                 tolerance);
      }
    }
    row.marks = bar_mark(0, limit * worst, overview.series_of(cell)) + rule_mark(limit);
  });
}

} // namespace bh::host
