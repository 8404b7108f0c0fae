#include "report/findings.hpp"

#include "base/json.hpp"
#include "report/breakdown.hpp"
#include "report/tables.hpp"
#include "results/comparisons.hpp"
#include "results/warnings.hpp"

#include <fmt/format.h>

namespace bh::host {
namespace {

constexpr double least_half_gain = 1.15;
constexpr std::size_t most_causes = 3;

/// Those of `gaps` that have the sign of `total` and make a twentieth of it.
Row causes(const std::vector<std::pair<std::string, double>>& gaps, double total,
           std::size_t most) {
  Row found;
  for (const auto& [name, ms] : gaps) {
    if (ms / total > 0.05 && found.size() < most) {
      found.push_back(fmt::format("{} ({} ms)",
                                  name == remainder_name  ? "gaps between kernels"
                                  : name.starts_with('(') ? "the " + name.substr(1, name.size() - 2)
                                                          : name,
                                  rounded(std::abs(ms))));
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
    text += ", above all in " + listed(found);
  }
  if (const Row found = causes(ops, -total, 1); !found.empty()) {
    text += fmt::format(". It {} in {}", total < 0 ? "loses" : "gains", found[0]);
  }
  if (!layers.empty() && layers[0].second / total > 0.05) {
    text += fmt::format(". The layer that counts most is {}, with {} ms", layers[0].first,
                        rounded(std::abs(layers[0].second)));
  }
  return text + '.';
}

/// Where a cell's launch groups stand on the roofline.
struct Bounds {
  explicit Bounds(const Json& cell) {
    const double ridge = flop_ceiling(cell) / number_at(cell, "/ceilings/bytes_per_second");
    for (const Json& group : list_at(cell, "/launch_groups")) {
      const double ms = group.value("ms", 0.0);
      const double flops = group.value("flops", 0.0);
      const double bytes = group.value("bytes", 0.0);
      all_ms += ms;
      without_tensor_cores_ms += flops > 0 && group["tensor_cores"] == false ? ms : 0;
      if (flops < ridge * bytes) {
        memory_ms += ms;
        memory_floor_ms += 1000 * bytes / number_at(cell, "/ceilings/bytes_per_second");
      }
    }
  }

  double all_ms = 0;
  double memory_ms = 0;
  double memory_floor_ms = 0;
  double without_tensor_cores_ms = 0;
};

/// Empty if the measurements show no cause.
std::string why_half_gains_little(const Json& cell) {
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
      : overview_(overview), breakdowns_(break_down(overview.cells())) {
    for (const Json* cell : overview.cells()) {
      if (is_comparable(*cell) && (*cell)["amp"] == "O0") {
        const Json*& wide = widest_[apart_from_precision(*cell)];
        wide = wide == nullptr || (*cell)["precision"] == "tf32" ? cell : wide;
      }
    }
    for (const Json* cell : overview.cells()) {
      if (is_comparable(*cell) && !cell->value("emulated", false)) {
        consider_half(*cell);
        consider_gap(*cell);
        consider_alone(*cell);
      }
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
  void consider_half(const Json& cell) {
    const auto wide = widest_.find(apart_from_precision(cell));
    if (cell["amp"] == "O0" || wide == widest_.end()) {
      return;
    }
    const Comparison found = compare_cells(cell, *wide->second);
    const double gain = found.value;
    if (found.high > least_half_gain * least_half_gain) { // Noise may hide a good gain.
      return;
    }
    if (const std::string cause = why_half_gains_little(cell);
        gain < least_half_gain && !cause.empty()) {
      found_.emplace(HUGE_VAL,
                     fmt::format("{}: {} gains {} over {} here ({}): {}.",
                                 overview_.full_name_of(cell), text_at(cell, "/precision"),
                                 gain < 1.03 ? "nothing" : "little",
                                 text_at(*wide->second, "/precision"), times(gain), cause));
    }
  }

  void consider_alone(const Json& cell) {
    if (const auto parts = breakdowns_.find(&cell); parts != breakdowns_.end()) {
      const double ms = number_at(cell, "/step_ms/median");
      if (const Row found = causes(differences(parts->second.ops, {}), ms, most_causes);
          !found.empty()) {
        found_.emplace(0, fmt::format("{} spends its {} ms above all in {}.",
                                      overview_.full_name_of(cell), rounded(ms), listed(found)));
      }
    }
  }

  /// Against the first backend, or else against the baseline.
  void consider_gap(const Json& cell) {
    const std::string kind =
        overview_.reference_of(cell, "backend") != nullptr ? "backend" : "baseline";
    const Json* reference = overview_.reference_of(cell, kind);
    if (!breakdowns_.contains(&cell) || !breakdowns_.contains(reference) ||
        reference->value("emulated", false)) {
      return;
    }
    const Comparison found = compare_cells(cell, *reference);
    const double total =
        number_at(cell, "/step_ms/median") - number_at(*reference, "/step_ms/median");
    if (const std::string_view verdict = verdict_of(found);
        verdict == "faster" || verdict == "slower") {
      const bool duel = kind == "backend";
      found_.emplace(
          std::abs(std::log(found.value)) + (duel ? 100 : 0),
          fmt::format("{} takes {} ms {} than {}{}", overview_.full_name_of(cell),
                      rounded(std::abs(total)), total < 0 ? "less" : "more",
                      duel ? text_at(*reference, "/backend") : overview_.name_of(*reference),
                      explain_gap(breakdowns_.at(&cell), breakdowns_.at(reference), total)));
    }
  }

  const Overview& overview_;
  std::map<const Json*, Breakdown> breakdowns_;
  std::map<std::string, const Json*> widest_; // tf32 where there is one, and else fp32.
  std::multimap<double, std::string, std::greater<>> found_;
};

} // namespace

Row findings_of(const Overview& overview, std::size_t most) { return Finder(overview).best(most); }

} // namespace bh::host
