#include "report/answer.hpp"

#include "base/json.hpp"
#include "report/breakdown.hpp"
#include "report/tables.hpp"
#include "results/builds.hpp"
#include "results/comparisons.hpp"

#include <fmt/format.h>

namespace bh::host {
namespace {

double speed_of(const Json* cell) { return number_at(*cell, "/speedup"); }

/// How `cell`, the faster, stands to the cell that is called `name`.
std::string lead_over(const Json& cell, const Json& other, const std::string& name) {
  const Comparison found = compare_cells(cell, other);
  const std::string interval = interval_text(found.low, found.high);
  const std::string range = interval.empty() ? "" : " (" + interval + ")";
  const std::string_view verdict = verdict_of(found);
  if (verdict == "same") {
    return "level with " + name;
  }
  return verdict != "faster"
             ? fmt::format("not clearly ahead of {}, at {}{}", name, times(found.value), range)
             : fmt::format("{}{} as fast as {}", times(found.value), range, name);
}

std::string fastest_of(const Overview& overview, const CellGroup& group) {
  Cells ranked = group.cells;
  std::erase_if(ranked, [](const Json* cell) {
    return !(speed_of(cell) > 0) || cell->value("emulated", false);
  });
  if (ranked.empty()) {
    return "";
  }
  std::ranges::sort(ranked, std::greater(), [](const Json* cell) {
    return std::pair((*cell)["verified"] == true, number_at(*cell, "/images_per_second"));
  });
  const Json& best = *ranked[0];
  const std::string opening = group.title.empty() ? "" : group.title + ": ";
  const std::string ms = rounded(number_at(best, "/step_ms/median"));
  if (ranked.size() == 1 || (*ranked[1])["verified"] != best["verified"]) {
    return fmt::format("{}{} takes {} ms a step{}.", opening, overview.name_of(best), ms,
                       group.cells.size() > 1 ? ", and no other cell can be held against it" : "");
  }
  const Json* baseline = overview.reference_of(best, "baseline");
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

/// One sentence for each pair of backends that met at more than one setting.
Row duels_of(const Overview& overview) {
  using Ratios = std::map<std::string, std::vector<double>>; // By verdict.
  std::map<std::pair<std::string, std::string>, Ratios> duels;
  for (const Json* cell : overview.cells()) {
    if (const Json* other = overview.reference_of(*cell, "backend")) {
      duels[{(*cell)["backend"], (*other)["backend"]}][text_at(*cell, "/versus/backend/verdict")]
          .push_back(number_at(*cell, "/versus/backend/speedup"));
    }
  }
  Row sentences;
  for (auto& [pair, ratios] : duels) {
    Row parts;
    std::size_t met = 0;
    for (const auto& [verdict, words] : {std::pair{"faster", "faster"},
                                         {"same", "level"},
                                         {"slower", "slower"},
                                         {"inconclusive", "not clearly different"}}) {
      if (const std::vector<double>& found = ratios[verdict]; !found.empty()) {
        const auto [least, most] = std::ranges::minmax(found);
        met += found.size();
        parts.push_back(fmt::format("{} in {} ({}{})", words, counted(found.size(), "setting"),
                                    times(least),
                                    times(least) == times(most) ? "" : " to " + times(most)));
      }
    }
    if (met > 1) {
      sentences.push_back(
          fmt::format("Against {}, {} is {}.", pair.second, pair.first, listed(parts)));
    }
  }
  return sentences;
}

std::string rightness_of(const Overview& overview) {
  std::map<std::string, std::size_t> oracles;
  std::map<std::string, std::size_t> others;
  for (const Json* cell : overview.cells()) {
    const bool ok = (*cell)["status"] == "ok";
    const bool tried = !text_at(*cell, "/verification/inconclusive").empty();
    ++(ok && (*cell)["verified"] == true ? oracles[text_at(*cell, "/verification/oracle")]
       : !ok                             ? others[status_text(*cell)]
       : tried ? others["NOT verified, as rounding leaves no room, so without a verdict"]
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

/// Says a thing once, however many cells it concerns.
class Remarks {
public:
  explicit Remarks(const Overview& overview) : overview_(overview) {}

  void add(const Json& cell, const std::string& text) {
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
std::string division_of_labour(const Json& cell) {
  const std::string own = text_at(cell, "/settings/backend/name");
  const std::string rest = text_at(cell, "/settings/backend/rest");
  std::map<std::string, std::pair<std::size_t, std::size_t>> counts; // By op: its own, and all.
  for (const Json& group : list_at(cell, "/launch_groups")) {
    for (const Json& node : group["nodes"]) {
      counts[node["op"]].first += text_at(group, "/backend") == own ? 1 : 0;
      ++counts[node["op"]].second;
    }
  }
  Row taken;
  for (const auto& [op, count] : counts) {
    if (count.first > 0) {
      taken.push_back(fmt::format("{} ({} of {})", op, count.first, counted(count.second, "node")));
    }
  }
  return taken.empty() ? fmt::format("{} took NO node, so all of the time is that of {}", own, rest)
                       : fmt::format("{} ran {}, and {} the rest", own, listed(taken), rest);
}

void remark_on(const Json& cell, Remarks& remarks) {
  if (cell["status"] != "ok") {
    remarks.add(cell, status_text(cell) + ": " + text_at(cell, "/reason"));
    return;
  }
  for (const Json& warning : cell["warnings"]) {
    remarks.add(cell, warning["text"]);
  }
  if (!text_at(cell, "/launch_groups/0/backend").empty()) {
    remarks.add(cell, division_of_labour(cell));
  }
  if (cell["verified"] == true && cell.value("framework", false)) {
    remarks.add(cell, "a framework: its whole steps are verified, but not each kernel alone");
  }
  if (const std::string why = text_at(cell, "/verification/inconclusive"); !why.empty()) {
    remarks.add(cell, "not verified: " + why);
  }
  if (const double noise = number_at(cell, "/verification/rounding_noise"); noise >= 0) {
    remarks.add(cell, fmt::format("half precision moves this network's gradients by {:.2g} even in "
                                  "the oracle, so {:.2g} was allowed",
                                  noise, number_at(cell, "/verification/gradient/tolerance")));
  }
  if (const Json versus = cell.value("versus", Json::object()); std::any_of(
          versus.begin(), versus.end(), [](const Json& one) { return one["paired"] == false; })) {
    remarks.add(cell, "did not take turns with a cell that it is compared with, so drift may be "
                      "part of that ratio");
  }
}

} // namespace

Row answer_of(const Overview& overview) {
  Row sentences = duels_of(overview);
  if (overview.cells().size() > overview.groups().size() || overview.groups().size() == 1) {
    for (const CellGroup& group : overview.groups()) {
      sentences.insert(overview.groups().size() == 1 ? sentences.begin() : sentences.end(),
                       fastest_of(overview, group));
    }
  }
  std::erase(sentences, "");
  sentences.push_back(rightness_of(overview));
  if (overview.results()["complete"] == false) {
    sentences.emplace_back("The run did not reach its end, so cells may be missing.");
  }
  return sentences;
}

Row notes_of(const Overview& overview) {
  Remarks remarks(overview);
  bool synthetic = false;
  for (const Json* cell : overview.cells()) {
    remark_on(*cell, remarks);
    if (has_disturbed_phases(*cell)) {
      remarks.add(*cell, "its phases are left out, because noise disturbed their measurement");
    }
    synthetic |= cell->contains("test_accuracy") && text_at(*cell, "/data/name") == "synthetic";
  }
  Row lines = remarks.lines();
  if (synthetic) {
    lines.emplace_back("* accuracy on synthetic data, which says nothing about any real data set.");
  }
  std::ranges::copy(differing_builds(overview.cells()), std::back_inserter(lines));
  for (const Json& note : overview.results()["notes"]) {
    lines.push_back(note);
  }
  return lines;
}

} // namespace bh::host
