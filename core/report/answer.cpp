#include "report/answer.hpp"

#include "report/curves.hpp"
#include "report/history.hpp"
#include "report/op_series.hpp"
#include "report/precisions.hpp"
#include "report/rates.hpp"
#include "report/single_ops.hpp"
#include "report/tables.hpp"
#include "results/comparisons.hpp"

#include <fmt/format.h>

namespace bh::host {
namespace {

/// More groups than this are summed up together.
constexpr std::size_t most_group_sentences = 4;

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
  const Cells ranked = by_throughput(group.cells);
  if (ranked.empty()) {
    return "";
  }
  const CellResult& best = *ranked[0];
  const std::string opening = group.title.empty() ? "" : group.title + ": ";
  const std::string time = step_time(best.median_ms()) + (is_op_cell(best) ? "" : " a step");
  if (ranked.size() == 1 || ranked[1]->verified != best.verified) {
    const bool alone =
        group.cells.size() > 1 && std::ranges::none_of(group.cells, &CellResult::is_emulated);
    return fmt::format("{}{} takes {} ({}).{}", opening, overview.name_of(best), time,
                       throughput_text(best), alone ? " There is nothing to compare it with." : "");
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
  return fmt::format("{}{} fastest is {}, at {} ({}). It is {}.", opening,
                     opening.empty() ? "The" : "the", overview.name_of(best), time,
                     throughput_text(best), lead);
}

std::string range_of_ratios(const std::vector<double>& ratios) {
  const auto [least, most] = std::ranges::minmax(ratios);
  return times(least) + (times(least) == times(most) ? "" : " to " + times(most));
}

/// For many groups: which cell is clearly the fastest in how many of them.
Row winners_of(const Overview& overview) {
  std::map<std::string, std::vector<double>> leads; // Over the next.
  std::size_t compared = 0;
  std::size_t unclear = 0;
  for (const CellGroup& group : overview.groups()) {
    if (const Cells ranked = by_throughput(group.cells); ranked.size() > 1) {
      ++compared;
      if (const Comparison lead = compare_cells(*ranked[0], *ranked[1]);
          lead.verdict == Verdict::faster) {
        leads[overview.name_of(*ranked[0])].push_back(lead.value);
      } else {
        ++unclear;
      }
    }
  }
  Row sentences;
  for (const auto& [name, ratios] : leads) {
    sentences.push_back(fmt::format("{} is the fastest in {} of {}, at {} the speed of the next.",
                                    name, ratios.size(), counted(compared, "setting"),
                                    range_of_ratios(ratios)));
  }
  if (unclear > 0) {
    sentences.push_back(fmt::format("No cell is clearly the fastest in {} of {}.", unclear,
                                    counted(compared, "setting")));
  }
  return sentences;
}

/// For a few cells that each found their largest batch.
Row largest_batches(const Overview& overview) {
  Row parts;
  for (const CellResult* cell : overview.cells()) {
    if (cell->ok() && has_max_batch(*cell)) {
      const std::string name =
          overview.all_axes().spelled(*cell, overview.all_axes().without("batch"));
      parts.push_back(std::to_string(cell->batch) + (name.empty() ? "" : " (" + name + ")"));
    }
  }
  return parts.empty() || parts.size() > most_group_sentences
             ? Row()
             : Row{fmt::format("The largest batch found is {}.", listed(parts))};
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
    double logs = 0;
    for (const auto& [verdict, words] : {std::pair{Verdict::faster, "faster"},
                                         {Verdict::same, "equally fast"},
                                         {Verdict::slower, "slower"},
                                         {Verdict::inconclusive, "not clearly different"}}) {
      if (const std::vector<double>& found = ratios[verdict]; !found.empty()) {
        compared += found.size();
        std::ranges::for_each(found, [&](double ratio) { logs += std::log(ratio); });
        parts.push_back(fmt::format("{} in {} ({})", words, counted(found.size(), "setting"),
                                    range_of_ratios(found)));
      }
    }
    if (compared > 1) {
      sentences.push_back(fmt::format(
          "Against {}, {} is {}.{}", pair.second, pair.first, listed(parts),
          compared > 2 ? fmt::format(" The geometric mean is {}.",
                                     times(std::exp(logs / static_cast<double>(compared))))
                       : ""));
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

/// Empty if no cell saved any.
Row saved_weights(const Overview& overview) {
  Row files;
  for (const CellResult* cell : overview.cells()) {
    std::ranges::transform(cell->seeds, std::back_inserter(files), &SeedResult::weights);
  }
  std::erase(files, "");
  if (files.empty()) {
    return {};
  }
  return {fmt::format("In the results' folder, the trained weights are {}{}.", files[0],
                      files.size() > 1 ? fmt::format(" and {} that results.json names",
                                                     counted(files.size() - 1, "other file"))
                                       : "")};
}

/// Which cells are the fastest: along a curve, in each group, and by backend.
Row speed_sentences(const Overview& overview) {
  const std::vector<CurveSet> sets = curve_sets(overview);
  Row sentences = best_point_sentences(sets);
  const bool has_curves = !sentences.empty();
  const auto add = [&](const Row& more) {
    sentences.insert(sentences.end(), more.begin(), more.end());
  };
  const bool only_backends = overview.inner_axes() == Row{"backend"};
  const bool by_group =
      !has_curves && overview.groups().size() <= (only_backends ? 2 : most_group_sentences);
  const Row backends = by_group && only_backends ? Row() : backend_summaries(overview);
  if (by_group) {
    for (const CellGroup& group : overview.groups()) {
      add({fastest_of(overview, group)});
    }
  } else if (!(only_backends && backends.size() == 1) &&
             !(has_curves && overview.inner_axes() == Row{sets[0].axis})) {
    add(winners_of(overview)); // Which neither the backends' summary nor the best point gives.
  }
  add(backends);
  add(largest_batches(overview));
  std::erase(sentences, "");
  return sentences;
}

} // namespace

Row answer_of(const Overview& overview) {
  const History history = history_of(overview);
  Row sentences = history.empty() ? op_gains_of(overview) : history_sentences(overview, history);
  sentences = sentences.empty() ? speed_sentences(overview) : sentences;
  std::ranges::copy(emulation_sentences(overview), std::back_inserter(sentences));
  sentences.push_back(verification_summary(overview));
  std::ranges::copy(saved_weights(overview), std::back_inserter(sentences));
  if (!overview.results().complete) {
    sentences.emplace_back("The run did not reach its end, so cells may be missing.");
  }
  return sentences;
}

} // namespace bh::host
