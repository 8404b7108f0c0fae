#include "report/answer.hpp"

#include "report/breakdown.hpp"
#include "report/tables.hpp"
#include "results/builds.hpp"
#include "results/comparisons.hpp"

#include <fmt/format.h>

#include <ranges>

namespace bh::host {
namespace {

/// Describes how far `cell`, the faster, is ahead of `other`, which is called `name`.
std::string lead_over(const CellResult& cell, const CellResult& other, const std::string& name) {
  const Comparison found = compare_cells(cell, other);
  const std::string interval = interval_text(found.low, found.high);
  const std::string range = interval.empty() ? "" : " (" + interval + ")";
  const Verdict verdict = verdict_of(found);
  if (verdict == Verdict::same) {
    return "as fast as " + name + ", within 1%";
  }
  return verdict != Verdict::faster
             ? fmt::format("not clearly faster than {}, at {}{}", name, times(found.value), range)
             : fmt::format("{}{} as fast as {}", times(found.value), range, name);
}

std::string fastest_of(const Overview& overview, const CellGroup& group) {
  Cells ranked = group.cells;
  std::erase_if(ranked,
                [](const CellResult* cell) { return !(cell->speedup > 0) || cell->is_emulated(); });
  if (ranked.empty()) {
    return "";
  }
  std::ranges::sort(ranked, std::greater(), [](const CellResult* cell) {
    return std::pair(cell->verified, cell->images_per_second);
  });
  const CellResult& best = *ranked[0];
  const std::string opening = group.title.empty() ? "" : group.title + ": ";
  const std::string ms = rounded(best.median_ms());
  if (ranked.size() == 1 || ranked[1]->verified != best.verified) {
    return fmt::format("{}{} takes {} ms a step{}.", opening, overview.name_of(best), ms,
                       group.cells.size() > 1 ? ". There is nothing to compare it with" : "");
  }
  const CellResult* baseline = overview.reference_of(best, Reference::baseline);
  std::string lead =
      lead_over(best, *ranked[1], fmt::format("the next ({})", overview.name_of(*ranked[1])));
  if (ranked.size() == 2) {
    lead = lead_over(best, *ranked[1], overview.name_of(*ranked[1]));
  } else if (baseline != ranked[1] && std::ranges::count(ranked, baseline) != 0) {
    lead = fmt::format(
        "{}, and {}",
        lead_over(best, *baseline, fmt::format("the baseline ({})", overview.name_of(*baseline))),
        lead);
  }
  return fmt::format("{}{} fastest is {}, at {} ms a step. It is {}.", opening,
                     opening.empty() ? "The" : "the", overview.name_of(best), ms, lead);
}

/// One sentence for each pair of backends that were compared at more than one setting.
Row backend_summaries(const Overview& overview) {
  using Ratios = std::map<Verdict, std::vector<double>>;
  std::map<std::pair<std::string, std::string>, Ratios> pairs;
  for (const CellResult* cell : overview.cells()) {
    if (const CellResult* other = overview.reference_of(*cell, Reference::backend)) {
      const Versus versus = cell->against(Reference::backend).value();
      pairs[{cell->backend, other->backend}][versus.verdict].push_back(versus.speedup);
    }
  }
  Row sentences;
  for (auto& [pair, ratios] : pairs) {
    Row parts;
    std::size_t compared = 0;
    for (const auto& [verdict, words] : {std::pair{Verdict::faster, "faster"},
                                         {Verdict::same, "equally fast"},
                                         {Verdict::slower, "slower"},
                                         {Verdict::inconclusive, "not clearly different"}}) {
      if (const std::vector<double>& found = ratios[verdict]; !found.empty()) {
        const auto [least, most] = std::ranges::minmax(found);
        compared += found.size();
        parts.push_back(fmt::format("{} in {} ({}{})", words, counted(found.size(), "setting"),
                                    times(least),
                                    times(least) == times(most) ? "" : " to " + times(most)));
      }
    }
    if (compared > 1) {
      sentences.push_back(
          fmt::format("Against {}, {} is {}.", pair.second, pair.first, listed(parts)));
    }
  }
  return sentences;
}

std::string verification_summary(const Overview& overview) {
  std::map<std::string, std::size_t> oracles;
  std::map<std::string, std::size_t> others;
  for (const CellResult* cell : overview.cells()) {
    const VerificationResult checks = cell->verification.value_or(VerificationResult());
    ++(cell->ok() && cell->verified ? oracles[checks.oracle]
       : !cell->ok()                ? others[status_text(*cell)]
       : !checks.inconclusive.empty()
           ? others["NOT verified, as rounding noise could hide a fault, so without a verdict"]
           : others["NOT verified (verify: false), so without a verdict"]);
  }
  const auto share = [&](std::size_t count) {
    return fmt::format("{} of {}.", count, counted(overview.cells().size(), "cell"));
  };
  std::string text;
  for (const auto& [oracle, count] : oracles) {
    text += fmt::format(" Verified against {}: {}", oracle, share(count));
  }
  for (const auto& [status, count] : others) {
    std::string words = status == "wrong" ? "WRONG, so without a time" : status;
    words[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(words[0])));
    text += fmt::format(" {}: {}", words, share(count));
  }
  return text.empty() ? "No cell has run." : text.substr(1);
}

/// Lists each remark once, with the cells that it concerns.
class Remarks {
public:
  explicit Remarks(const Overview& overview) : overview_(overview) {}

  void add(const CellResult& cell, const std::string& text) {
    const std::size_t place = places_.try_emplace(text, places_.size()).first->second;
    remarks_.resize(places_.size(), {text, {}});
    remarks_[place].second.push_back(&cell);
  }

  Row lines() const {
    Row all;
    for (const auto& [text, cells] : remarks_) {
      const bool every = cells.size() > 1 && cells.size() == overview_.cells().size();
      std::string names = every ? "Every cell" : overview_.full_name_of(*cells[0]);
      if (!every && cells.size() > 1) {
        names += cells.size() == 2 ? "; " + overview_.full_name_of(*cells[1])
                                   : " and " + counted(cells.size() - 1, "other cell");
      }
      all.push_back(fmt::format("{}: {}", names, text));
    }
    return all;
  }

private:
  const Overview& overview_;
  std::map<std::string, std::size_t> places_;
  std::vector<std::pair<std::string, Cells>> remarks_;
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

void remark_on(const CellResult& cell, Remarks& remarks) {
  if (!cell.ok()) {
    remarks.add(cell, status_text(cell) + ": " + cell.reason);
    return;
  }
  for (const Warning& warning : cell.warnings) {
    remarks.add(cell, warning.text);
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
  if (cell.versus && !std::ranges::all_of(*cell.versus | std::views::values, &Versus::paired)) {
    remarks.add(cell, "was not interleaved with a cell that it is compared with, so drift may be "
                      "part of that ratio");
  }
}

} // namespace

Row answer_of(const Overview& overview) {
  Row sentences = backend_summaries(overview);
  if (overview.cells().size() > overview.groups().size() || overview.groups().size() == 1) {
    for (const CellGroup& group : overview.groups()) {
      sentences.insert(overview.groups().size() == 1 ? sentences.begin() : sentences.end(),
                       fastest_of(overview, group));
    }
  }
  std::erase(sentences, "");
  sentences.push_back(verification_summary(overview));
  if (!overview.results().complete) {
    sentences.emplace_back("The run did not reach its end, so cells may be missing.");
  }
  return sentences;
}

Row notes_of(const Overview& overview) {
  Remarks remarks(overview);
  bool synthetic = false;
  for (const CellResult* cell : overview.cells()) {
    remark_on(*cell, remarks);
    if (has_disturbed_phases(*cell)) {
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
