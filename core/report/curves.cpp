#include "report/curves.hpp"

#include "report/op_series.hpp"
#include "report/rates.hpp"
#include "results/comparisons.hpp"

#include <fmt/format.h>

namespace bh::host {
namespace {

/// A point with this share of the best throughput is as good.
constexpr double nearly_best = 0.95;
constexpr std::size_t most_best_points = 4;

bool is_numeric(const Overview& overview, const std::string& axis) {
  static const std::set<std::string> sizes{"batch",   "input",      "ranks",
                                           "classes", "bucket_mib", "accumulate_steps"};
  return (sizes.contains(axis) || axis_title(axis) != axis) &&
         std::ranges::any_of(overview.cells(), [&](const CellResult* cell) {
           return place_on(*cell, axis).has_value();
         });
}

/// How the axes other than one sort cells into sets and curves.
struct OtherAxes {
  OtherAxes(const Overview& overview, const std::string& axis, bool by_run) {
    // A model's parameter may change its label and its input too.
    const auto counts = [&](const std::string& other) {
      const bool of_model = axis_title(axis) != axis;
      return other != axis && (by_run || other != "run") &&
             !(of_model && other == "input" && !is_in_id(*overview.cells()[0], other)) &&
             !(axis.starts_with(other + ".") && has_one_name(overview, other));
    };
    for (const std::string& other : overview.outer_axes()) {
      if (counts(other)) {
        (is_numeric(overview, other) ? work : title).push_back(other);
      }
    }
    name = work;
    std::ranges::copy_if(overview.inner_axes(), std::back_inserter(name), counts);
  }

  static bool has_one_name(const Overview& overview, const std::string& setting) {
    return !overview.all_axes().varies(overview.cells(), setting + ".name");
  }

  Row title;
  Row work;
  Row name;
};

std::vector<CurveSet> sets_along(const Overview& overview, const std::string& axis, bool by_run) {
  const OtherAxes others(overview, axis, by_run);
  const Axes& axes = overview.all_axes();
  std::vector<CurveSet> sets;
  for (const CellResult* cell : overview.cells()) {
    if (!place_on(*cell, axis)) {
      continue;
    }
    const std::string title = axes.spelled(*cell, others.title);
    auto set = std::ranges::find(sets, title, &CurveSet::title);
    set = set != sets.end() ? set : sets.insert(set, {axis, title});
    const std::string name = axes.spelled(*cell, others.name);
    auto curve = std::ranges::find(set->curves, name, &Curve::name);
    curve = curve != set->curves.end()
                ? curve
                : set->curves.insert(curve, {name, axes.spelled(*cell, others.work)});
    curve->cells.push_back(cell);
  }
  for (CurveSet& set : sets) {
    std::erase_if(set.curves, [](const Curve& curve) {
      return std::ranges::count_if(curve.cells,
                                   [](const CellResult* cell) { return is_comparable(*cell); }) < 2;
    });
    for (Curve& curve : set.curves) {
      std::ranges::sort(curve.cells, {}, [&](const CellResult* cell) {
        return std::pair(place_on(*cell, axis), cell);
      });
    }
  }
  std::erase_if(sets, [](const CurveSet& set) { return set.curves.empty(); });
  return sets;
}

/// Runs that each measured other points, on one device, make one curve together.
bool needs_run(const Overview& overview) {
  const Row axes = overview.all_axes().without("run");
  std::set<std::string> seen;
  std::set<std::string> devices{""};
  return std::ranges::any_of(overview.cells(), [&](const CellResult* cell) {
    devices.insert(cell->device_name());
    return devices.size() > 2 || !seen.insert(overview.all_axes().spelled(*cell, axes)).second;
  });
}

std::string point_name(const CellResult& cell, const std::string& axis) {
  return axis_title(axis) + " " + place_text(cell, axis);
}

std::string cost_text(const CellResult& cell) {
  const std::optional<double> mib = peak_mib(cell);
  return step_time(cell.median_ms()) + (is_op_cell(cell) ? "" : " a step") +
         (mib && !is_op_cell(cell) ? " and " + amount_text(*mib) + " MiB" : "");
}

/// What a reader who picks a point should know besides the best. `ranked` is the curve's.
std::string advice_on(const Curve& curve, const Cells& ranked, const std::string& axis) {
  const CellResult& best = *ranked[0];
  const CellResult& first = **std::ranges::find_first_of(curve.cells, ranked);
  const auto share = [&](const CellResult* cell) {
    return throughput_of(*cell) / throughput_of(best);
  };
  if (axis == "ranks" && &first != &best) {
    return fmt::format(" That is {:.0f}% of linear scaling from {}.",
                       100 * ranks_of(first) / ranks_of(best) / share(&first),
                       point_name(first, axis));
  }
  const CellResult& busiest = **std::ranges::max_element(
      ranked, {}, [](const CellResult* cell) { return cell->tflops.value_or(0); });
  if (&busiest != &best && (axis == "input" || axis_title(axis) != axis)) {
    return fmt::format(" The device is best used at {}, with {} TFLOP/s.",
                       point_name(busiest, axis), rounded(or_nan(busiest.tflops)));
  }
  const auto enough = std::ranges::find_if(curve.cells, [&](const CellResult* cell) {
    return std::ranges::count(ranked, cell) != 0 && share(cell) >= nearly_best;
  });
  if (enough == curve.cells.end() || &first == &best) {
    return "";
  }
  if (*enough != &best) {
    return fmt::format(" It is within 5% of that from {} on, with {}.", point_name(**enough, axis),
                       cost_text(**enough));
  }
  if (const auto next = std::next(enough); next != curve.cells.end()) {
    return (*next)->status == CellStatus::out_of_memory
               ? fmt::format(" At {} it runs out of memory.", point_name(**next, axis))
               : "";
  }
  return axis != "batch" || has_max_batch(best) ? "" : " It is still rising there.";
}

std::string best_point_of(const CurveSet& set, const std::string& work) {
  Cells all;
  for (const Curve& curve : set.curves) {
    if (curve.work == work) {
      all.insert(all.end(), curve.cells.begin(), curve.cells.end());
    }
  }
  all = by_throughput(all);
  if (all.empty()) {
    return "";
  }
  const CellResult& best = *all[0];
  const Curve& curve = *std::ranges::find_if(
      set.curves, [&](const Curve& one) { return std::ranges::count(one.cells, &best) != 0; });
  const Cells ranked = by_throughput(curve.cells);
  const std::string opening =
      set.title + (set.title.empty() || curve.name.empty() ? "" : ", ") + curve.name;
  return fmt::format("{} is highest at {}: {}, with {}. That is {} the throughput at {}.{}",
                     opening.empty() ? "Throughput" : opening + ": throughput",
                     point_name(best, set.axis), throughput_text(best), cost_text(best),
                     times(throughput_of(best) / throughput_of(*ranked.back())),
                     point_name(*ranked.back(), set.axis), advice_on(curve, ranked, set.axis));
}

} // namespace

std::optional<double> place_on(const CellResult& cell, const std::string& axis) {
  if (axis == "batch" && has_max_batch(cell)) {
    return cell.step_ms ? std::optional(static_cast<double>(cell.batch)) : std::nullopt;
  }
  const Value& setting = setting_at(cell, axis);
  if (axis != "input" || !setting.is_list()) {
    return json_number(setting);
  }
  double elements = 1;
  for (const Value& size : setting.items) {
    elements *= json_number(size).value_or(1);
  }
  return elements;
}

std::string place_text(const CellResult& cell, const std::string& axis) {
  return axis == "batch" ? std::to_string(cell.batch) : brief(setting_at(cell, axis));
}

std::vector<CurveSet> curve_sets(const Overview& overview) {
  const bool by_run = needs_run(overview);
  std::multimap<std::size_t, std::vector<CurveSet>, std::greater<>> by_length;
  for (const std::string& axis : overview.all_axes().varying()) {
    if (!is_numeric(overview, axis)) {
      continue;
    }
    std::vector<CurveSet> sets = sets_along(overview, axis, by_run);
    std::size_t cells = 0;
    std::size_t longest = 0;
    for (const CurveSet& set : sets) {
      for (const Curve& curve : set.curves) {
        cells += curve.cells.size();
        longest = std::max(longest, curve.cells.size());
      }
    }
    if (2 * cells >= overview.cells().size()) {
      // Between equals the batch wins, since it leaves the network as it is.
      by_length.emplace(2 * longest + (axis == "batch" ? 1 : 0), std::move(sets));
    }
  }
  std::vector<CurveSet> all;
  for (const auto& [length, sets] : by_length) {
    all.insert(all.end(), sets.begin(), sets.end());
  }
  return all;
}

std::map<const CellResult*, const CellResult*> best_points(const std::vector<CurveSet>& sets) {
  std::map<const CellResult*, const CellResult*> bests;
  for (const CurveSet& set : sets) {
    for (const Curve& curve : set.curves) {
      const Cells ranked = set.axis == sets[0].axis ? by_throughput(curve.cells) : Cells();
      std::ranges::for_each(ranked, [&](const CellResult* cell) { bests[cell] = ranked[0]; });
    }
  }
  return bests;
}

Row best_point_sentences(const std::vector<CurveSet>& sets) {
  Row sentences;
  for (const CurveSet& set : sets) {
    std::set<std::string> works;
    for (const Curve& curve : set.curves) {
      if (set.axis == sets[0].axis && works.insert(curve.work).second) {
        sentences.push_back(best_point_of(set, curve.work));
      }
    }
  }
  std::erase(sentences, "");
  if (const std::size_t all = sentences.size(); all > most_best_points + 1) {
    sentences.resize(most_best_points);
    sentences.push_back(
        fmt::format("The table marks the other {} best points.", all - most_best_points));
  }
  return sentences;
}

} // namespace bh::host
