#include "report/answer.hpp"
#include "report/breakdown.hpp"
#include "report/tables.hpp"
#include "results/builds.hpp"
#include "results/warnings.hpp"

#include <fmt/format.h>

#include <ranges>

namespace bh::host {
namespace {

/// The share of a step from which its wait for input is worth a note.
constexpr double input_bound_share = 0.1;

/// Lists each remark once, with the cells that it concerns.
class Remarks {
public:
  explicit Remarks(const Overview& overview) : overview_(overview) {}

  /// Remarks of one `kind` count as one, and the text of the worst stands for them.
  void add(const CellResult& cell, const std::string& text, const std::string& kind = "",
           double badness = 0) {
    const auto [place, fresh] = places_.try_emplace(kind.empty() ? text : kind, remarks_.size());
    Remark& remark = fresh ? remarks_.emplace_back(Remark{text, badness}) : remarks_[place->second];
    remark.varies |= remark.text != text;
    remark.cells.push_back(&cell);
    if (badness > remark.badness) {
      remark.text = text;
      remark.badness = badness;
      std::swap(remark.cells.front(), remark.cells.back());
    }
  }

  Row lines() const {
    Row all;
    for (const auto& [text, badness, varies, cells] : remarks_) {
      const bool every = cells.size() > 1 && cells.size() == overview_.cells().size();
      std::string names = every ? "Every cell" : overview_.full_name_of(*cells[0]);
      if (!every && cells.size() > 1) {
        names += cells.size() == 2 ? "; " + overview_.full_name_of(*cells[1])
                                   : " and " + counted(cells.size() - 1, "other cell");
      }
      all.push_back(fmt::format("{}: {}{}", names, text, varies ? " (at worst)" : ""));
    }
    return all;
  }

private:
  struct Remark {
    std::string text;
    double badness;
    bool varies = false;
    Cells cells = {};
  };

  const Overview& overview_;
  std::map<std::string, std::size_t> places_;
  std::vector<Remark> remarks_;
};

/// For a cell whose backend left some ops to another.
std::string fallback_summary(const CellResult& cell) {
  const Value& backend = entry_of(cell.settings, "backend");
  const std::string& own = entry_of(backend, "name").text;
  const std::string& rest = entry_of(backend, "rest").text;
  std::map<std::string, std::pair<std::size_t, std::size_t>> counts; // By op: its own, and all.
  for (const LaunchGroup& group : cell.launch_groups) {
    for (const NodeName& node : group.nodes) {
      counts[node.op].first += group.backend == own ? 1 : 0;
      ++counts[node.op].second;
    }
  }
  Row taken;
  for (const auto& [op, count] : counts) {
    if (count.first > 0) {
      taken.push_back(fmt::format("{} ({} of {})", op, count.first, counted(count.second, "node")));
    }
  }
  return taken.empty() ? fmt::format("{} ran NO node, so all of the time is that of {}", own, rest)
                       : fmt::format("{} ran {}, and {} the rest", own, listed(taken), rest);
}

/// For the kinds of warning whose texts differ only in their figures. NaN for the others.
double badness_of(const CellResult& cell, const std::string& kind) {
  return kind == "noisy"          ? scatter_of(cell)
         : kind == "launch_bound" ? or_nan(cell.enqueue_ms) / cell.median_ms()
                                  : NAN;
}

void remark_on(const CellResult& cell, Remarks& remarks) {
  if (!cell.ok()) {
    remarks.add(cell, status_text(cell) + ": " + cell.reason);
    return;
  }
  for (const Warning& warning : cell.warnings) {
    const double badness = badness_of(cell, warning.kind);
    if (warning.kind != "emulated") { // The answer says that.
      remarks.add(cell, warning.text, std::isnan(badness) ? "" : warning.kind, badness);
    }
  }
  if (const double share = or_nan(cell.input_wait_ms) / cell.median_ms();
      share > input_bound_share) {
    remarks.add(cell,
                fmt::format("input-bound: the data is streamed, and the device waits for it for "
                            "{:.0f}% of a step",
                            100 * std::min(share, 1.0)),
                "input_bound", share);
  }
  if (!cell.launch_groups.empty() && !cell.launch_groups[0].backend.empty()) {
    remarks.add(cell, fallback_summary(cell));
  }
  if (cell.verified && cell.framework.value_or(false)) {
    remarks.add(cell, "a framework: its whole steps are verified, but not each kernel alone");
  }
  const VerificationResult checks = cell.verification.value_or(VerificationResult());
  if (!checks.inconclusive.empty()) {
    remarks.add(cell, "not verified: " + checks.inconclusive);
  }
  if (checks.rounding_noise >= 0) {
    remarks.add(cell, fmt::format("half precision moves this network's gradients by {:.2g} even in "
                                  "the oracle, so {:.2g} was allowed",
                                  *checks.rounding_noise,
                                  checks.gradient.value_or(WorstError()).tolerance));
  }
  // Two runs are never interleaved, which a reader who joins them knows.
  const auto drifts = [&](const Versus& versus) {
    return !versus.paired && versus.run == cell.run;
  };
  if (cell.versus && std::ranges::any_of(*cell.versus | std::views::values, drifts)) {
    remarks.add(cell, "was not interleaved with a cell that it is compared with, so drift may be "
                      "part of that ratio");
  }
}

} // namespace

Row notes_of(const Overview& overview, Detail detail) {
  Remarks remarks(overview);
  bool synthetic = false;
  for (const CellResult* cell : overview.cells()) {
    remark_on(*cell, remarks);
    if (detail == Detail::whole && has_disturbed_phases(*cell)) {
      remarks.add(*cell, "its phases are left out, because noise disturbed their measurement");
    }
    synthetic |= cell->test_accuracy && cell->is_synthetic();
  }
  Row lines = remarks.lines();
  if (synthetic) {
    lines.emplace_back("* accuracy on synthetic data, which says nothing about any real data set.");
  }
  std::ranges::copy(differing_builds(overview.cells()), std::back_inserter(lines));
  std::ranges::copy(overview.results().notes, std::back_inserter(lines));
  return lines;
}

} // namespace bh::host
