#include "report/breakdown.hpp"
#include "report/html/charts.hpp"

#include <fmt/format.h>

namespace bh::host {
namespace {

std::string titled(const std::string& title, const CellGroup& group) {
  return group.title.empty() ? title : title + ": " + group.title;
}

Series along_epochs(Series series, const CellResult& cell, double CurvePoint::* figure) {
  double done = 0;
  for (const EpochResult& epoch : cell.epochs) {
    for (const CurvePoint& point : epoch.curve) {
      series.points.push_back({done + point.progress, point.*figure});
    }
    ++done;
  }
  return series;
}

void add_accuracies(Plot& plot, Series series, const CellResult& cell) {
  for (const SeedResult& seed : cell.seeds) {
    std::vector<Point>& points = plot.series.emplace_back(series).points;
    for (const double accuracy : seed.accuracy_by_epoch) {
      points.push_back({static_cast<double>(points.size() + 1), 100 * accuracy});
    }
    series.name.clear();
  }
}

/// Groups that do the same work at the same speed, as repeated blocks do, make one point.
std::vector<Point> roofline_points(const CellResult& cell) {
  std::map<std::pair<double, double>, Point> distinct;
  for (const LaunchGroup& group : cell.launch_groups) {
    const double flops = or_nan(group.flops);
    const Point point{flops / or_nan(group.bytes), flops / or_nan(group.ms) / 1e9};
    if (point.x > 0 && point.y > 0 && std::isfinite(point.x + point.y)) {
      const auto [layers, ops] = name_nodes(group.nodes);
      distinct.try_emplace(
          {point.x, std::round(20 * std::log(point.y))},
          Point{point.x, point.y,
                fmt::format("{} ({}): {} TFLOP/s", layers, ops, rounded(point.y))});
    }
  }
  std::vector<Point> points;
  std::ranges::transform(distinct, std::back_inserter(points),
                         [](auto& entry) { return entry.second; });
  return points;
}

/// The highest ceilings of the plot's cells, and a steeper slope if points lie above the memory's.
std::vector<Series> roofs_over(const Plot& plot,
                               const std::map<std::size_t, const CellResult*>& cells) {
  double peak = 0;
  double slope = 0;
  for (const auto& [series, cell] : cells) {
    const Ceilings ceilings = ceilings_of(*cell);
    peak = std::fmax(peak, ceilings.flops_per_second / 1e12);
    slope = std::fmax(slope, ceilings.bytes_per_second / 1e12);
  }
  double least = peak / slope / 2;
  double most = 2 * peak / slope;
  double steepest = slope;
  for (const Series& series : plot.series) {
    for (const Point& point : series.points) {
      least = std::min(least, point.x);
      most = std::max(most, point.x);
      steepest = std::max(steepest, point.y / point.x);
    }
  }
  const auto roof = [&](const char* name, std::size_t pattern, double rate) {
    return Series{
        name, no_colour, pattern, true, {{least, least * rate}, {peak / rate, peak}, {most, peak}}};
  };
  std::vector<Series> roofs{roof("the device's ceilings", 0, slope)};
  if (steepest > slope) {
    roofs.push_back(roof("the best rate from the cache", 1, steepest));
  }
  return roofs;
}

} // namespace

std::vector<Plot> training_plots(const Overview& overview) {
  std::vector<Plot> plots;
  for (const CellGroup& group : overview.groups()) {
    const bool synthetic = group.cells[0]->is_synthetic();
    Plot loss{titled("Training loss", group), {"epoch"}, {"loss"}};
    Plot accuracy{titled(synthetic ? "Test accuracy on synthetic data" : "Test accuracy", group),
                  {"epoch"},
                  {"percent"}};
    Plot scale{titled("Loss scale", group), {"epoch"}, {"scale", 2}};
    std::map<std::string, std::size_t> patterns;
    for (const CellResult* cell : group.cells) {
      const Series series{
          overview.name_of(*cell), overview.series_of(*cell),
          patterns.try_emplace(overview.name_of(*cell, "backend"), patterns.size()).first->second};
      loss.series.push_back(along_epochs(series, *cell, &CurvePoint::loss));
      add_accuracies(accuracy, series, *cell);
      if (entry_of(cell->settings, "loss_scale").text == "dynamic") {
        scale.series.push_back(along_epochs(series, *cell, &CurvePoint::loss_scale));
      }
    }
    plots.insert(plots.end(), {loss, accuracy, scale});
  }
  return plots;
}

std::vector<Plot> roofline_plots(const Overview& overview) {
  std::vector<Plot> plots;
  for (const CellGroup& group : overview.groups()) {
    // The first cell of each backend stands for those that differ in other ways.
    std::map<std::string, std::map<std::size_t, const CellResult*>> chosen;
    for (const CellResult* cell : group.cells) {
      if (cell->ok() && cell->ceilings && !cell->is_emulated()) {
        chosen[cell->precision + " on " + cell->device_name()].emplace(overview.series_of(*cell),
                                                                       cell);
      }
    }
    for (const auto& [title, cells] : chosen) {
      Plot plot{titled(title, group), {"FLOPs per byte", 10}, {"TFLOP/s", 10}};
      for (const auto& [series, cell] : cells) {
        plot.series.push_back(
            {overview.name_of(*cell), series, series, false, roofline_points(*cell)});
      }
      const std::vector<Series> roofs = roofs_over(plot, cells);
      plot.series.insert(plot.series.begin(), roofs.begin(), roofs.end());
      plots.push_back(std::move(plot));
    }
  }
  return plots;
}

} // namespace bh::host
