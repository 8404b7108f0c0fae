#include "base/summary.hpp"
#include "report/html/charts.hpp"
#include "report/op_series.hpp"
#include "report/precisions.hpp"
#include "report/rates.hpp"
#include "results/comparisons.hpp"

#include <fmt/format.h>

namespace bh::host {
namespace {

/// Values that span more than this factor get a logarithmic scale.
constexpr double widest_linear_x = 4;
constexpr double widest_linear_y = 30;

/// Each line has a pattern of its own, so that one which lies on another still shows. The colour is
/// its backend's, if there are several.
Series& add_line_to(Plot& plot, const Overview& overview, const std::string& name,
                    const CellResult& cell) {
  const std::size_t place = plot.series.size();
  const bool by_backend = std::ranges::count(overview.all_axes().varying(), "backend") != 0;
  return plot.series.emplace_back(
      Series{name, by_backend ? overview.series_of(cell) : place, place});
}

void choose_y_scale(Plot& plot) {
  double least = HUGE_VAL;
  double most = 0;
  for (const Series& series : plot.series) {
    for (const Point& point : series.points) {
      least = std::fmin(least, point.y);
      most = std::fmax(most, point.y);
    }
  }
  plot.y.from_zero = most <= widest_linear_y * least;
  plot.y.base = plot.y.from_zero ? 0 : 10;
  plot.y.title += plot.y.from_zero ? "" : ", log scale";
}

Axis axis_along(const CurveSet& set) {
  Axis axis{axis_title(set.axis)};
  for (const Curve& curve : set.curves) {
    for (const CellResult* cell : curve.cells) {
      axis.ticks[place_on(*cell, set.axis).value()] = place_text(*cell, set.axis);
    }
  }
  const double least = axis.ticks.begin()->first;
  axis.base = least > 0 && axis.ticks.rbegin()->first >= widest_linear_x * least ? 2 : 0;
  return axis;
}

Cells cells_of(const CurveSet& set) {
  Cells cells;
  for (const Curve& curve : set.curves) {
    cells.insert(cells.end(), curve.cells.begin(), curve.cells.end());
  }
  return cells;
}

/// With `names_best`, the best point of all has a label.
Plot plot_along(const Overview& overview, const CurveSet& set, const std::string& title,
                const std::string& unit, const Figure& figure, bool names_best = false) {
  Plot plot{title, axis_along(set), {unit}};
  const Cells fastest = by_throughput(cells_of(set));
  for (const Curve& curve : set.curves) {
    const bool emulated = std::ranges::any_of(curve.cells, &CellResult::is_emulated);
    Series& series =
        add_line_to(plot, overview, curve.name + (emulated ? " (emulated)" : ""), *curve.cells[0]);
    const Cells ranked = by_throughput(curve.cells);
    for (const CellResult* cell : curve.cells) {
      if (const std::optional<double> y = is_comparable(*cell) ? figure(*cell) : std::nullopt) {
        const std::string words = fmt::format("{} {}: {} {}", plot.x.title,
                                              place_text(*cell, set.axis), amount_text(*y), unit);
        const bool best = !ranked.empty() && cell == ranked[0];
        series.points.push_back(
            {.x = place_on(*cell, set.axis).value(),
             .y = *y,
             .hint = words,
             .ringed = best,
             .label = names_best && best && cell == fastest[0] ? "best at " + words : ""});
      }
    }
  }
  choose_y_scale(plot);
  return plot;
}

/// "01-05" for a date, and "01-05 14:30" for a time.
std::string short_label(const JoinedRun& run) {
  if (!run.environment.started.starts_with(run.label) || run.label.size() < 10) {
    return run.label;
  }
  std::string text = run.label.substr(5, 11);
  std::ranges::replace(text, 'T', ' ');
  return text;
}

Point run_point(const CellResult& cell, std::size_t run) {
  const Rounds rounds = samples_of(cell).valid_rounds();
  return {static_cast<double>(run), cell.median_ms(),
          fmt::format("{}: {}", cell.run, step_time(cell.median_ms())),
          rounds.empty() ? NAN : percentile(rounds, 10),
          rounds.empty() ? NAN : percentile(rounds, 90)};
}

bool has_changed(const Series& series) {
  return std::ranges::any_of(series.points, [&](const Point& point) {
    return std::abs(point.y / series.points[0].y - 1) > 0.01;
  });
}

} // namespace

std::vector<Plot> curve_plots(const Overview& overview, const CurveSet& set) {
  const Cells cells = cells_of(set);
  const bool ops = is_op_cell(*cells[0]);
  const auto time = [=](const CellResult& cell) { return cell.median_ms() * (ops ? 1000 : 1); };
  std::vector<Plot> plots{
      plot_along(overview, set, "Throughput", shared_unit(cells), throughput_of, true),
      plot_along(overview, set, "Latency", ops ? "us" : "ms per step", time),
      plot_along(overview, set, "Peak memory", "MiB", peak_mib)};
  // Along an axis within a group, the speed-up would only repeat the throughput.
  if (has_real_speedup(overview) && std::ranges::count(overview.outer_axes(), set.axis) != 0) {
    plots.push_back(plot_along(overview, set, "Speed-up over the baseline", "times as fast",
                               &CellResult::speedup));
  }
  return plots;
}

std::vector<Plot> history_plots(const Overview& overview, const History& history) {
  Axis runs{"run"};
  for (std::size_t i = 0; i < history.runs.size(); ++i) {
    runs.ticks[static_cast<double>(i)] = short_label(*history.runs[i]);
  }
  const std::vector<Change> changes = changes_in(history);
  std::vector<Plot> plots;
  for (const CellGroup& group : overview.groups()) {
    const std::string suffix = group.title.empty() ? "" : ": " + group.title;
    Plot time{"Step time" + suffix, runs, {"ms per step"}};
    Plot memory{"Peak memory" + suffix, runs, {"MiB"}};
    for (const Track& track : history.tracks) {
      if (std::ranges::count(group.cells, &track.latest()) == 0) {
        continue;
      }
      Series& steps = add_line_to(time, overview, track.name_in_group, track.latest());
      Series& sizes = memory.series.emplace_back(steps);
      for (std::size_t run = 0; run < track.cells.size(); ++run) {
        if (const CellResult* cell = track.cells[run]; cell != nullptr && is_comparable(*cell)) {
          steps.points.push_back(run_point(*cell, run));
          sizes.points.push_back({static_cast<double>(run), or_nan(peak_mib(*cell))});
        }
      }
      if (const auto change = std::ranges::find(changes, &track, &Change::track);
          change != changes.end()) {
        steps.points.back().label = change_text(change->speedup);
      }
    }
    choose_y_scale(time);
    choose_y_scale(memory);
    plots.push_back(std::move(time));
    if (std::ranges::any_of(memory.series, has_changed)) {
      plots.push_back(std::move(memory));
    }
  }
  return plots;
}

} // namespace bh::host
