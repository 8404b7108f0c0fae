#include "report/answer.hpp"
#include "report/breakdown.hpp"
#include "report/curves.hpp"
#include "report/history.hpp"
#include "report/rates.hpp"
#include "results/comparisons.hpp"
#include "results/warnings.hpp"

#include <fmt/format.h>

namespace bh::host {
namespace {

constexpr double least_half_gain = 1.15;
constexpr std::size_t most_causes = 3;

/// Those of `gaps` that have the sign of `total` and are more than 5% of it.
Row causes(const std::vector<std::pair<std::string, double>>& gaps, double total,
           std::size_t most) {
  Row found;
  for (const auto& [name, ms] : gaps) {
    if (ms / total > 0.05 && found.size() < most) {
      found.push_back(fmt::format("{} ({})",
                                  name == remainder_name  ? "gaps between kernels"
                                  : name.starts_with('(') ? "the " + name.substr(1, name.size() - 2)
                                                          : name,
                                  step_time(std::abs(ms))));
    }
  }
  return found;
}

std::string explain_gap(const Breakdown& cell, const Breakdown& reference, double total) {
  const auto ops = differences(cell.ops, reference.ops);
  auto layers = differences(cell.layers, reference.layers);
  std::erase_if(layers, [](const auto& gap) { return gap.first.starts_with('('); });
  std::string text;
  if (const Row found = causes(ops, total, most_causes); !found.empty()) {
    text += ", mainly in " + listed(found);
  }
  if (const Row found = causes(ops, -total, 1); !found.empty()) {
    text += fmt::format(". It {} in {}", total < 0 ? "loses" : "gains", found[0]);
  }
  if (!layers.empty() && layers[0].second / total > 0.05) {
    text += fmt::format(". The layer that differs most is {}, with {}", layers[0].first,
                        step_time(std::abs(layers[0].second)));
  }
  return text + '.';
}

/// Where a cell's launch groups stand on the roofline.
struct Bounds {
  explicit Bounds(const CellResult& cell) {
    const Ceilings ceilings = ceilings_of(cell);
    const double ridge = ceilings.flops_per_second / ceilings.bytes_per_second;
    for (const LaunchGroup& group : cell.launch_groups) {
      const double ms = group.ms.value_or(0);
      const auto flops = static_cast<double>(group.flops.value_or(0));
      const auto bytes = static_cast<double>(group.bytes.value_or(0));
      all_ms += ms;
      without_tensor_cores_ms += flops > 0 && !group.tensor_cores ? ms : 0;
      if (flops < ridge * bytes) {
        memory_ms += ms;
        memory_floor_ms += 1000 * bytes / ceilings.bytes_per_second;
      }
    }
  }

  double all_ms = 0;
  double memory_ms = 0;
  double memory_floor_ms = 0;
  double without_tensor_cores_ms = 0;
};

/// Empty if the measurements show no cause.
std::string why_half_gains_little(const CellResult& cell) {
  const Bounds bounds(cell);
  if (has_warning(cell, "launch_bound")) {
    return "the step waits for the host's launches, which the type does not change";
  }
  if (bounds.without_tensor_cores_ms > bounds.all_ms / 3) {
    return fmt::format("{:.0f}% of its time goes to products that use no tensor cores",
                       100 * bounds.without_tensor_cores_ms / bounds.all_ms);
  }
  if (bounds.memory_ms > bounds.all_ms / 2) {
    const double reached = std::min(bounds.memory_floor_ms / bounds.memory_ms, 1.0);
    return fmt::format(
        "{:.0f}% of its time goes to layers that are memory-bound, {} {:.0f}% of the "
        "memory's rate",
        100 * bounds.memory_ms / bounds.all_ms,
        reached < 0.4 ? "and their kernels reach only" : "at", 100 * reached);
  }
  return "";
}

class Finder {
public:
  explicit Finder(const Overview& overview)
      : overview_(overview), breakdowns_(break_down(overview.cells())),
        has_curves_(!curve_sets(overview).empty()) {
    const History history = history_of(overview);
    const Cells cells = history.empty() ? overview.cells() : history.latest();
    for (const Change& change : changes_in(history)) {
      consider_gap(change.track->latest(), *change.before, "before (" + change.before->run + ")",
                   200);
    }
    for (const CellResult* cell : cells) {
      if (is_comparable(*cell) && cell->amp == "O0") {
        const CellResult*& wide = widest_[apart_from_precision(*cell)];
        wide = wide == nullptr || cell->precision == "tf32" ? cell : wide;
      }
    }
    for (const CellResult* cell : by_throughput(cells)) {
      consider_half(*cell);
      if (const CellResult* backend = overview.reference_of(*cell, Reference::backend)) {
        consider_gap(*cell, *backend, backend->backend, 100);
      } else if (const CellResult* baseline = overview.reference_of(*cell, Reference::baseline)) {
        consider_gap(*cell, *baseline, overview.name_of(*baseline), 0);
      }
      consider_alone(*cell);
    }
  }

  Row best(std::size_t most) const {
    Row sentences;
    for (auto next = found_.begin(); next != found_.end() && sentences.size() < most; ++next) {
      sentences.push_back(next->second);
    }
    return sentences;
  }

private:
  /// Whether no cell of its model and task has had a finding of this kind. Along a curve, each
  /// point would say much the same.
  bool is_first(const CellResult& cell, const std::string& kind) {
    return described_.insert({setting_at(cell, "model.name").text, cell.task, kind}).second;
  }

  void consider_half(const CellResult& cell) {
    const auto wide = widest_.find(apart_from_precision(cell));
    if (cell.amp == "O0" || wide == widest_.end()) {
      return;
    }
    const Comparison found = compare_cells(cell, *wide->second);
    const double gain = found.value;
    if (found.high > least_half_gain * least_half_gain) { // Noise may hide a good gain.
      return;
    }
    if (const std::string cause = why_half_gains_little(cell);
        gain < least_half_gain && !cause.empty()) {
      found_.emplace(HUGE_VAL, fmt::format("{}: {} gains {} over {} here ({}): {}.",
                                           overview_.full_name_of(cell), cell.precision,
                                           gain < 1.03 ? "nothing" : "little",
                                           wide->second->precision, times(gain), cause));
    }
  }

  void consider_alone(const CellResult& cell) {
    if (const auto parts = breakdowns_.find(&cell);
        parts != breakdowns_.end() && is_first(cell, "alone")) {
      const double ms = cell.median_ms();
      if (const Row found = causes(differences(parts->second.ops, {}), ms, most_causes);
          !found.empty()) {
        found_.emplace(0, fmt::format("{}: the largest share of the {} step is in {}.",
                                      overview_.full_name_of(cell), step_time(ms), listed(found)));
      }
    }
  }

  /// `reference` is called `name`. The gap's size orders the findings of one `weight`.
  void consider_gap(const CellResult& cell, const CellResult& reference, const std::string& name,
                    double weight) {
    if (!breakdowns_.contains(&cell) || !breakdowns_.contains(&reference) ||
        reference.is_emulated() || images_per_step(cell) != images_per_step(reference)) {
      return;
    }
    const Comparison found = compare_cells(cell, reference);
    const double total = cell.median_ms() - reference.median_ms();
    if (const Verdict verdict = verdict_of(found);
        (verdict == Verdict::faster || verdict == Verdict::slower) &&
        (!has_curves_ || is_first(cell, overview_.name_of(cell) + name + name_of(verdict)))) {
      found_.emplace(
          weight + std::abs(std::log(found.value)),
          fmt::format("{} takes {} {} than {}{}", overview_.full_name_of(cell),
                      step_time(std::abs(total)), total < 0 ? "less" : "more", name,
                      explain_gap(breakdowns_.at(&cell), breakdowns_.at(&reference), total)));
    }
  }

  const Overview& overview_;
  std::map<const CellResult*, Breakdown> breakdowns_;
  bool has_curves_;
  std::map<std::string, const CellResult*> widest_; // tf32 where there is one, and else fp32.
  std::set<std::array<std::string, 3>> described_;
  std::multimap<double, std::string, std::greater<>> found_;
};

} // namespace

Row findings_of(const Overview& overview, std::size_t most) { return Finder(overview).best(most); }

} // namespace bh::host
