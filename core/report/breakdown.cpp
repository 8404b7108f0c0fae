#include "report/breakdown.hpp"

#include "ops/op_def.hpp"

#include <boost/pending/disjoint_sets.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

namespace bh::host {
namespace {

constexpr std::size_t most_names = 3;

std::string joined(Row names) {
  if (names.size() > most_names) {
    names[most_names - 1] = fmt::format("{} more", names.size() - most_names + 1);
    names.resize(most_names);
  }
  return fmt::format("{}", fmt::join(names, " + "));
}

/// The nodes of one model's cells, in the smallest sets that split no cell's launch group.
class Parts {
public:
  explicit Parts(const Cells& cells) {
    std::vector<NodeName> nodes;
    for_each_node(cells, [&](const LaunchGroup&, const NodeName& node) {
      if (numbers_.try_emplace(node, numbers_.size()).second) {
        nodes.push_back(node);
      }
    });
    boost::disjoint_sets_with_storage<> sets(nodes.size());
    for_each_node(cells, [&](const LaunchGroup& group, const NodeName& node) {
      sets.union_set(numbers_.at(group.nodes[0]), numbers_.at(node));
    });
    std::map<std::size_t, std::vector<NodeName>> members;
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      members[roots_.emplace_back(sets.find_set(i))].push_back(nodes[i]);
    }
    for (const auto& [root, own] : members) {
      names_[root] = name_nodes(own);
    }
  }

  const std::pair<std::string, std::string>& names_of(const LaunchGroup& group) const {
    return names_.at(roots_[numbers_.at(group.nodes[0])]);
  }

private:
  static void for_each_node(const Cells& cells, const auto& visit) {
    for (const CellResult* cell : cells) {
      for (const LaunchGroup& group : cell->launch_groups) {
        std::ranges::for_each(group.nodes, std::bind_front(visit, std::cref(group)));
      }
    }
  }

  std::map<NodeName, std::size_t> numbers_;
  std::vector<std::size_t> roots_;
  std::map<std::size_t, std::pair<std::string, std::string>> names_;
};

Breakdown breakdown_of(const CellResult& cell, const Parts& parts) {
  Breakdown breakdown;
  double rest = cell.median_ms();
  const auto add = [&](const std::string& layer, const std::string& ops, double ms) {
    breakdown.layers[layer] += ms;
    breakdown.ops[ops] += ms;
    rest -= ms;
  };
  for (const LaunchGroup& group : cell.launch_groups) {
    const auto& [layers, ops] = parts.names_of(group);
    add(fmt::format("{} ({})", layers, ops), ops, group.ms.value_or(0));
  }
  for (const auto& [phase, ms] : cell.outside_plan_ms) {
    const std::string name = fmt::format("({})", name_of(phase));
    add(name, name, ms);
  }
  if (std::abs(rest) > 1e-9) {
    add(remainder_name, remainder_name, rest);
  }
  return breakdown;
}

} // namespace

std::pair<std::string, std::string> name_nodes(const std::vector<NodeName>& nodes) {
  const auto is_small = [](const NodeName& node) { return is_small_op(node.op); };
  const bool all_small = std::all_of(nodes.begin(), nodes.end(), is_small);
  Row layers;
  std::set<std::string> ops;
  for (const NodeName& node : nodes) {
    if (all_small || !is_small(node)) {
      ops.insert(node.op);
      add_once(layers, node.layer);
    }
  }
  return {joined(layers), joined({ops.begin(), ops.end()})};
}

std::map<const CellResult*, Breakdown> break_down(const Cells& cells) {
  std::map<std::string, Cells> by_model;
  for (const CellResult* cell : cells) {
    if (cell->ok() && !cell->outside_plan_ms.empty()) {
      by_model[cell->model].push_back(cell);
    }
  }
  std::map<const CellResult*, Breakdown> all;
  for (const auto& [model, own] : by_model) {
    const Parts parts(own);
    for (const CellResult* cell : own) {
      all[cell] = breakdown_of(*cell, parts);
    }
  }
  return all;
}

double phase_share(const CellResult& cell, Phase phase) {
  return cell.phases.contains(phase) && !has_disturbed_phases(cell) ? cell.phases.at(phase).share
                                                                    : NAN;
}

bool has_disturbed_phases(const CellResult& cell) {
  const auto contradicts = [&](const std::pair<const Phase, double>& outside) {
    const auto& [phase, in_layers] = outside;
    const double step = cell.median_ms();
    const double in_phases = cell.phases.contains(phase) ? step * cell.phases.at(phase).share : NAN;
    return std::abs(in_phases - in_layers) > 0.02 * step + std::min(in_phases, in_layers) / 2;
  };
  // On a GPU the two may differ without any disturbance, by the gaps between kernels.
  return cell.on_cpu() && std::ranges::any_of(cell.outside_plan_ms, contradicts);
}

Ceilings ceilings_of(const CellResult& cell) {
  Ceilings ceilings = cell.ceilings.value_or(Ceilings{NAN, NAN});
  for (const LaunchGroup& group : cell.launch_groups) {
    ceilings.raise_to(or_nan(group.flops), or_nan(group.ms));
  }
  return ceilings;
}

std::vector<std::pair<std::string, double>>
differences(const std::map<std::string, double>& cell,
            const std::map<std::string, double>& reference) {
  std::map<std::string, double> gaps = cell;
  for (const auto& [name, ms] : reference) {
    gaps[name] -= ms;
  }
  std::vector<std::pair<std::string, double>> ranked(gaps.begin(), gaps.end());
  std::ranges::sort(ranked, std::greater(), [](const auto& gap) { return std::abs(gap.second); });
  return ranked;
}

} // namespace bh::host
