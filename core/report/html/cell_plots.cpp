#include "report/breakdown.hpp"
#include "report/html/charts.hpp"
#include "report/precisions.hpp"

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

Series along_first_steps(Series series, const CellResult& cell, std::size_t steps) {
  for (std::size_t i = 0; cell.ok() && i < steps; ++i) {
    series.points.push_back({static_cast<double>(i + 1), cell.first_losses[i]});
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
std::vector<Point> layer_points(const CellResult& cell) {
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
  return to_vector(distinct, [](const auto& entry) { return entry.second; });
}

std::vector<Point> pass_points(const Overview& overview, const CellResult& cell) {
  std::vector<Point> points = to_vector(cell.op->passes, [&](const PassTime& pass) {
    const auto flops = static_cast<double>(pass.flops);
    const double rate = flops / pass.ms / 1e9;
    return Point{
        flops / static_cast<double>(pass.bytes), rate,
        fmt::format("{}, {}: {} TFLOP/s", overview.full_name_of(cell), pass.name, rounded(rate))};
  });
  std::erase_if(points,
                [](const Point& point) { return !(point.x > 0 && std::isfinite(point.x)); });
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
    Plot start{titled("Loss in the first steps, on the same batches", group), {"step"}, {"loss"}};
    const std::size_t steps =
        overview.all_axes().varies(group.cells, "amp") ? shared_steps(group) : 0;
    std::map<std::string, std::size_t> patterns;
    for (const CellResult* cell : group.cells) {
      const Series series{
          overview.name_of(*cell), overview.series_of(*cell),
          patterns.try_emplace(overview.name_of(*cell, "backend"), patterns.size()).first->second};
      loss.series.push_back(along_epochs(series, *cell, &CurvePoint::loss));
      start.series.push_back(along_first_steps(series, *cell, steps));
      add_accuracies(accuracy, series, *cell);
      if (entry_of(cell->settings, "loss_scale").text == "dynamic") {
        scale.series.push_back(along_epochs(series, *cell, &CurvePoint::loss_scale));
      }
    }
    plots.insert(plots.end(), {start, loss, accuracy, scale});
  }
  return plots;
}

std::vector<Plot> roofline_plots(const Overview& overview) {
  std::vector<Plot> plots;
  std::map<std::string, std::map<std::size_t, const CellResult*>> firsts; // By title and backend.
  for (const CellGroup& group : overview.groups()) {
    for (const CellResult* cell : group.cells) {
      if (!cell->ok() || !cell->ceilings || cell->is_emulated()) {
        continue;
      }
      // All shapes of single ops share a plot. Else a backend's first cell stands for its others.
      const std::string where = cell->precision + " on " + cell->device_name();
      const std::string title = cell->op ? where + ": single ops" : titled(where, group);
      auto plot = std::ranges::find(plots, title, &Plot::title);
      plot = plot != plots.end()
                 ? plot
                 : plots.insert(plot, {title, {"FLOPs per byte", 10}, {"TFLOP/s", 10}});
      const std::size_t colour = overview.series_of(*cell);
      const bool first = firsts[title].emplace(colour, cell).second;
      if (first || cell->op) {
        plot->series.push_back({!first     ? ""
                                : cell->op ? cell->backend
                                           : overview.name_of(*cell),
                                colour, colour, false,
                                cell->op ? pass_points(overview, *cell) : layer_points(*cell)});
      }
    }
  }
  std::erase_if(plots, [](const Plot& plot) {
    return std::ranges::all_of(plot.series, [](const Series& one) { return one.points.empty(); });
  });
  for (Plot& plot : plots) {
    const std::vector<Series> roofs = roofs_over(plot, firsts.at(plot.title));
    plot.series.insert(plot.series.begin(), roofs.begin(), roofs.end());
  }
  return plots;
}

} // namespace bh::host
