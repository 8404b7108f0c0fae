#include "report/op_series.hpp"
#include "report/single_ops.hpp"
#include "report/tables.hpp"
#include "results/comparisons.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

namespace bh::host {
namespace {

constexpr std::size_t most_fusions_named = 3;

/// A cell whose backend has a `rest`, and the same cell on that backend by itself.
struct Replacement {
  const CellResult* own;
  const CellResult* rest;

  double saved_ms() const { return rest->median_ms() - own->median_ms(); }
};

/// One op on one backend: its shapes alone, and the model's whole steps.
struct ReplacedOp {
  std::vector<Replacement> shapes = {};
  std::vector<Replacement> steps = {};
  bool has_all_shapes = true; ///< Each of those that were run has both times.

  /// Milliseconds in all the layers that the shapes stand for.
  double alone_ms(const CellResult* Replacement::* side) const {
    double ms = 0;
    for (const Replacement& shape : shapes) {
      ms += static_cast<double>(shape.own->op->count) * (shape.*side)->median_ms();
    }
    return ms;
  }
};

bool has_true_time(const CellResult& cell) { return is_comparable(cell) && !cell.is_emulated(); }

/// By apart_from_backend, the backend's label and the run.
using CellIndex = std::map<std::array<std::string, 3>, const CellResult*>;

std::optional<Replacement> replacement_of(const CellIndex& index, const CellResult& cell) {
  const std::string rest = lower_case(entry_of(entry_of(cell.settings, "backend"), "rest").text);
  const auto found = index.find({apart_from_backend(cell), rest, cell.run});
  return found != index.end() && has_true_time(cell) && has_true_time(*found->second)
             ? std::optional(Replacement{&cell, found->second})
             : std::nullopt;
}

bool is_step_of(const CellResult& step, const CellResult& op) {
  const auto agree = [&](const char* key) {
    return canonical_text(entry_of(step.settings, key)) ==
           canonical_text(entry_of(op.settings, key));
  };
  const std::array keys{"model", "backend", "input", "batch", "amp", "precision"};
  return !is_op_cell(step) && step.run == op.run && std::ranges::all_of(keys, agree) &&
         (step.task == "train" ? "forward_backward" : step.task) == op.task;
}

std::vector<ReplacedOp> replaced_ops(const Overview& overview) {
  const std::vector<Cells> all_series = op_series(overview);
  CellIndex index;
  for (const CellResult* cell : all_series.empty() ? Cells() : overview.cells()) {
    index[{apart_from_backend(*cell), lower_case(cell->backend), cell->run}] = cell;
  }
  std::vector<ReplacedOp> replaced;
  for (const Cells& series : all_series) {
    ReplacedOp op;
    for (const CellResult* cell : series) {
      if (const auto shape = replacement_of(index, *cell); shape && cell->op) {
        op.shapes.push_back(*shape);
      }
    }
    if (op.shapes.empty()) {
      continue;
    }
    op.has_all_shapes = op.shapes.size() == series.size();
    for (const CellResult* cell : overview.cells()) {
      if (const auto step =
              is_step_of(*cell, *series[0]) ? replacement_of(index, *cell) : std::nullopt) {
        op.steps.push_back(*step);
      }
    }
    replaced.push_back(std::move(op));
  }
  return replaced;
}

/// The settings that tell it from the other replaced ops, such as "layer_norm, batch 8, O3 bf16".
std::string title_of(const Overview& overview, const ReplacedOp& op) {
  const CellResult& cell = *op.shapes[0].own;
  Row parts{has_model(cell) ? fmt::format("{} in {}", op_name_of(cell), cell.model)
                            : op_label_of(cell)};
  for (const char* key : {"input", "batch", "task", "cache"}) {
    const std::string value = brief(entry_of(cell.settings, key));
    if (std::ranges::any_of(overview.cells(), [&](const CellResult* other) {
          return is_op_cell(*other) && brief(entry_of(other->settings, key)) != value;
        })) {
      parts.push_back(fmt::format("{} {}", key, value));
    }
  }
  const bool by_backend = std::ranges::count(overview.axes(), "backend") != 0;
  parts.push_back(by_backend ? overview.name_of(cell) : cell.backend);
  return fmt::format("{}", fmt::join(parts, ", "));
}

Line gain_figures(double rest_ms, double own_ms) {
  return {{rounded(rest_ms), rest_ms},
          {rounded(own_ms), own_ms},
          {rounded(rest_ms - own_ms), rest_ms - own_ms},
          {times(rest_ms / own_ms), rest_ms / own_ms}};
}

Line gain_figures(const Replacement& pair, double count) {
  Line line = gain_figures(count * pair.rest->median_ms(), count * pair.own->median_ms());
  const Verdict verdict = compare_cells(*pair.own, *pair.rest).verdict;
  line.push_back({verdict_word(verdict), NAN, tone_of(verdict)});
  return line;
}

/// "1.21x (1.20 to 1.22)".
std::string gain_text(const Replacement& pair) {
  const Comparison found = compare_cells(*pair.own, *pair.rest);
  const std::string interval = interval_text(found.low, found.high);
  return interval.empty() ? times(found.value)
                          : fmt::format("{} ({})", times(found.value), interval);
}

std::string saving_text(double ms) {
  return fmt::format("{} {} ms", ms < 0 ? "costs" : "saves", rounded(std::abs(ms)));
}

std::string step_gain_text(const Replacement& step) {
  const Verdict verdict = compare_cells(*step.own, *step.rest).verdict;
  return verdict == Verdict::faster || verdict == Verdict::slower
             ? fmt::format("is {} as fast, which {}", gain_text(step), saving_text(step.saved_ms()))
             : fmt::format("is {}, at {}",
                           verdict == Verdict::same ? "as fast as before" : "not clearly different",
                           gain_text(step));
}

/// The launch groups of the rest by itself that the other step splits up, by their ops.
std::string lost_fusions_text(const Replacement& step) {
  std::map<NodeName, std::set<const LaunchGroup*>> groups_of;
  for (const LaunchGroup& group : step.own->launch_groups) {
    for (const NodeName& node : group.nodes) {
      groups_of[node].insert(&group);
    }
  }
  std::map<std::string, std::size_t> counts;
  std::size_t all = 0;
  for (const LaunchGroup& group : step.rest->launch_groups) {
    Row ops;
    const auto holds_all = [&](const LaunchGroup* other) {
      return std::ranges::all_of(
          group.nodes, [&](const NodeName& node) { return groups_of[node].contains(other); });
    };
    if (group.nodes.size() > 1 && std::ranges::none_of(groups_of[group.nodes[0]], holds_all)) {
      for (const NodeName& node : group.nodes) {
        add_once(ops, node.op);
      }
      ++counts[fmt::format("{}", fmt::join(ops, "+"))];
      ++all;
    }
  }
  std::multimap<std::size_t, std::string, std::greater<>> ranked;
  for (const auto& [ops, count] : counts) {
    ranked.emplace(count, ops);
  }
  Row named;
  for (const auto& [count, ops] : ranked) {
    if (named.size() == most_fusions_named) {
      named.emplace_back("others");
      break;
    }
    named.push_back(fmt::format("{} ({})", ops, count));
  }
  return all == 0 ? fmt::format("No fusion of {} is lost.", step.rest->backend)
                  : fmt::format("It loses {} of {}: {}.", counted(all, "fusion"),
                                step.rest->backend, listed(named));
}

} // namespace

Table op_gain_table(const Overview& overview) {
  Table table{{"replaced op", "layers", "rest ms", "own ms", "saved ms", "gain", "verdict"}};
  for (const ReplacedOp& op : replaced_ops(overview)) {
    const std::string title =
        fmt::format("{}, against {}", title_of(overview, op), op.shapes[0].rest->backend);
    std::int64_t layers = 0;
    for (const Replacement& shape : op.shapes) {
      const std::int64_t count = shape.own->op->count;
      layers += count;
      table.add(title, {op_label_of(*shape.own), std::to_string(count)},
                gain_figures(shape, static_cast<double>(count)));
    }
    if (op.shapes.size() > 1) {
      Line sums = gain_figures(op.alone_ms(&Replacement::rest), op.alone_ms(&Replacement::own));
      sums.push_back({"-", NAN, Tone::faint});
      table.add(title, {"all these, alone", std::to_string(layers)}, sums);
    }
    for (const Replacement& step : op.steps) {
      table.add(title, {"the whole step", "-"}, gain_figures(step, 1));
    }
  }
  return table;
}

Row op_gains_of(const Overview& overview) {
  Row sentences;
  for (const ReplacedOp& op : replaced_ops(overview)) {
    const double rest_ms = op.alone_ms(&Replacement::rest);
    const double own_ms = op.alone_ms(&Replacement::own);
    for (const Replacement& step : op.steps) {
      sentences.push_back(fmt::format(
          "{}: alone it is {} as fast as {}{}, which {} a step. The whole step {}. {}",
          title_of(overview, op),
          op.shapes.size() == 1 ? gain_text(op.shapes[0]) : times(rest_ms / own_ms),
          step.rest->backend, op.has_all_shapes ? "" : " on the shapes that both ran",
          saving_text(rest_ms - own_ms), step_gain_text(step), lost_fusions_text(step)));
    }
  }
  return sentences;
}

} // namespace bh::host
