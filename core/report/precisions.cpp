#include "report/precisions.hpp"

#include "report/op_series.hpp"
#include "report/provenance.hpp"
#include "report/rates.hpp"

#include <fmt/format.h>

namespace bh::host {
namespace {

constexpr std::size_t least_shared_steps = 4;
constexpr std::size_t most_levels = 4;

/// The emulated cells of a group, and the first that is not.
struct Levels {
  explicit Levels(const CellGroup& own) : group(own) {
    for (const CellResult* cell : own.cells) {
      if (cell->ok() && cell->is_emulated()) {
        halves.push_back(cell);
      } else if (cell->ok() && wide == nullptr) {
        wide = cell;
      }
    }
  }

  const CellGroup& group;
  const CellResult* wide = nullptr;
  Cells halves;
};

/// As in "X at O0 fp32, against Y at O1 fp16 and Z at O2 fp16". Empty if a cell lacks the figure.
std::string at_each_level(const Overview& overview, const Levels& levels, const Figure& figure,
                          const std::function<std::string(double)>& format) {
  Cells cells = levels.halves;
  cells.insert(cells.begin(), levels.wide);
  Row parts;
  for (const CellResult* cell : cells) {
    const std::optional<double> value = figure(*cell);
    if (!value) {
      return "";
    }
    parts.push_back(fmt::format("{} at {}", format(*value), overview.name_of(*cell)));
  }
  return fmt::format("{}, against {}.", parts[0], listed({parts.begin() + 1, parts.end()}));
}

Row level_sentences(const Overview& overview, const Levels& levels) {
  Row sentences;
  const auto add = [&](const std::string& opening, const Figure& figure, const auto& format) {
    if (const std::string text = at_each_level(overview, levels, figure, format); !text.empty()) {
      sentences.push_back(opening + text);
    }
  };
  const double wide_mib = peak_mib(*levels.wide).value_or(0);
  add("Memory: ", peak_mib, [&](double mib) {
    return mib == wide_mib ? amount_text(mib) + " MiB"
                           : fmt::format("{:+.0f}%", 100 * mib / wide_mib - 100);
  });
  add("Error: one step differs from the oracle's by ", oracle_error,
      [](double error) { return fmt::format("{:.0e}", error); });
  const auto loss_text = [](double loss) { return fmt::format("{:.3g}", loss); };
  if (const std::size_t steps = shared_steps(levels.group); steps > 0) {
    add(
        fmt::format("Convergence: in {} steps on the same batches, the loss goes from {} to ",
                    steps, loss_text(levels.wide->first_losses[0])),
        [&](const CellResult& cell) { return cell.first_losses[steps - 1]; }, loss_text);
  }
  add(
      "Convergence: the last epoch's loss is ",
      [](const CellResult& cell) { return cell.epochs.empty() ? std::nullopt : cell.loss; },
      loss_text);
  return sentences;
}

} // namespace

std::size_t shared_steps(const CellGroup& group) {
  std::optional<std::size_t> steps;
  for (const CellResult* cell : group.cells) {
    if (cell->ok()) {
      const std::size_t own = cell->epochs.empty() ? cell->first_losses.size() : 0;
      steps = std::min(steps.value_or(own), own);
    }
  }
  return steps >= least_shared_steps ? *steps : 0;
}

bool has_real_speedup(const Overview& overview) {
  return std::ranges::any_of(overview.cells(), [&](const CellResult* cell) {
    return !cell->is_emulated() &&
           std::ranges::any_of(std::array{Reference::baseline, Reference::backend},
                               [&](Reference kind) {
                                 const CellResult* other = overview.reference_of(*cell, kind);
                                 return other != nullptr && !other->is_emulated();
                               });
  });
}

Row emulation_sentences(const Overview& overview) {
  std::vector<Levels> all;
  Row types;
  for (const CellGroup& group : overview.groups()) {
    if (const Levels levels(group); !levels.halves.empty()) {
      all.push_back(levels);
      for (const CellResult* cell : levels.halves) {
        add_once(types, cell->precision);
      }
    }
  }
  if (all.empty()) {
    return {};
  }
  Row sentences{fmt::format(
      "Times marked ~ say nothing about the speed of {}, which is only emulated here: values are "
      "rounded to it, and computed in a wider type. Memory, error and convergence can be compared.",
      listed(types))};
  if (all.size() == 1 && all[0].wide != nullptr && all[0].halves.size() <= most_levels) {
    std::ranges::copy(level_sentences(overview, all[0]), std::back_inserter(sentences));
  }
  if (const CellResult& cell = *all[0].halves[0];
      !has_real_speedup(overview) && !is_op_cell(cell)) {
    const std::string& path = setting_at(cell, "model.path").text;
    sentences.push_back("For a comparison of speed that this machine can make, run: bench-host " +
                        shell_word(path.empty() ? setting_at(cell, "model.name").text : path));
  }
  return sentences;
}

} // namespace bh::host
