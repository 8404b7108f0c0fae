#include "results/comparisons.hpp"

#include "base/summary.hpp"
#include "results/warnings.hpp"

namespace bh::host {
namespace {

std::string key_without(Value settings, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    settings.erase(name);
  }
  settings.erase("timeout"); // It changes no result.
  return canonical_text(settings);
}

double ms_per_image(const CellResult& cell) { return cell.median_ms() / images_per_step(cell); }

Rounds rounds_per_image(const CellResult& cell) {
  Rounds rounds = samples_of(cell).rounds();
  const double images = images_per_step(cell);
  std::ranges::for_each(rounds, [&](double& ms) { ms /= images; });
  return rounds;
}

/// Finds the cells that each cell is compared with.
class References {
public:
  explicit References(const std::vector<CellResult>& cells) {
    for (const CellResult& cell : cells) {
      if (!is_comparable(cell)) {
        continue;
      }
      const CellResult*& baseline = baselines_[group_key(cell)];
      if (baseline == nullptr || (cell.preferred_baseline && !baseline->preferred_baseline)) {
        baseline = &cell;
      }
      first_backends_.emplace(apart_from_backend(cell), &cell);
      if (cell.precision == "tf32") {
        tf32_.emplace(apart_from_precision(cell), &cell);
      }
      first_runs_.emplace(cell.id, &cell);
      by_run_.emplace(std::pair(cell.id, cell.run), &cell);
    }
  }

  /// A reference may be `cell` itself.
  std::map<Reference, const CellResult*> of(const CellResult& cell) const {
    std::map<Reference, const CellResult*> all{
        {Reference::baseline, in_run_of(cell, baselines_.at(group_key(cell)))},
        {Reference::backend, in_run_of(cell, first_backends_.at(apart_from_backend(cell)))},
        {Reference::run, first_runs_.at(cell.id)}};
    if (const auto found = tf32_.find(apart_from_precision(cell));
        found != tf32_.end() && cell.amp != "O0") {
      all[Reference::tf32] = in_run_of(cell, found->second);
    }
    return all;
  }

private:
  /// In joined results, prefers the cell with the reference's id from `cell`'s own run.
  const CellResult* in_run_of(const CellResult& cell, const CellResult* reference) const {
    const auto found = by_run_.find({reference->id, cell.run});
    return found != by_run_.end() ? found->second : reference;
  }

  std::map<std::string, const CellResult*> baselines_, first_backends_, tf32_, first_runs_;
  std::map<std::pair<std::string, std::string>, const CellResult*> by_run_;
};

} // namespace

std::string group_key(const CellResult& cell) {
  return concatenated(group_settings, [&](const char* name) {
    return canonical_text(entry_of(cell.settings, name)) + ' ';
  });
}

std::string apart_from_backend(const CellResult& cell) {
  return key_without(cell.settings, {"backend"});
}

std::string apart_from_precision(const CellResult& cell) {
  return key_without(cell.settings, {"amp", "precision", "loss_scale"});
}

Samples samples_of(const CellResult& cell) {
  const StepTimes& step = cell.step_ms.value();
  Samples samples{step.samples, step.samples_with_skips, step.samples_per_round};
  std::erase_if(samples.skipping, [&](std::size_t i) { return i >= samples.ms.size(); });
  if (samples.per_round.empty()) {
    samples.per_round.assign(samples.ms.size(), 1);
  }
  return samples;
}

double ranks_of(const CellResult& cell) {
  return json_number(entry_of(cell.settings, "ranks")).value_or(1);
}

double images_per_step(const CellResult& cell) {
  return static_cast<double>(cell.batch) * ranks_of(cell) *
         json_number(entry_of(cell.settings, "accumulate_steps")).value_or(1);
}

double cpu_wait_of(const CellResult& cell) {
  const bool matters = cell.on_cpu() || has_warning(cell, "launch_bound");
  return matters && !cell.cpu_wait.empty() ? median(cell.cpu_wait) : 0;
}

bool is_comparable(const CellResult& cell) {
  return cell.ok() && !has_warning(cell, "skips") && !has_warning(cell, "not_finite");
}

Comparison compare_cells(const CellResult& cell, const CellResult& reference) {
  const Rounds own = rounds_per_image(cell);
  const Rounds other = rounds_per_image(reference);
  const bool interleaved = !cell.lineup.empty() && cell.lineup == reference.lineup;
  Speedup found = interleaved ? paired_speedup(own, other) : Speedup();
  const bool paired = !std::isnan(found.value);
  if (!paired) {
    found = allow_for_load(unpaired_speedup(own, other), cpu_wait_of(cell), cpu_wait_of(reference));
  }
  found = stated_as(found, ms_per_image(reference) / ms_per_image(cell));
  const auto counts = [](const CellResult& one) { return one.verified && !one.is_emulated(); };
  return {found, paired, counts(cell) && counts(reference) ? verdict_of(found) : Verdict::none};
}

void clear_comparisons(CellResult& cell) {
  cell.baseline.clear();
  cell.speedup.reset();
  cell.versus.reset();
}

void add_comparisons(std::vector<CellResult>& cells) {
  const References references(cells);
  for (CellResult& cell : cells) {
    clear_comparisons(cell);
    if (!is_comparable(cell)) {
      continue;
    }
    const auto others = references.of(cell);
    auto& versus = cell.versus.emplace();
    for (const auto& [kind, other] : others) {
      if (other != &cell) {
        const Comparison found = compare_cells(cell, *other);
        versus[kind] = {other->id,     found.value,  found.low, found.high,
                        found.verdict, found.paired, other->run};
      }
    }
    cell.baseline = others.at(Reference::baseline)->id;
    cell.speedup = versus.contains(Reference::baseline) ? versus[Reference::baseline].speedup : 1;
  }
}

} // namespace bh::host
