#include "report/breakdown.hpp"

#include "base/json.hpp"
#include "ops/small_ops.hpp"
#include "step/observer.hpp"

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

/// The nodes of one model's cells, in sets that no launch group cuts through.
class Parts {
public:
  explicit Parts(const Cells& cells) {
    for_each_group(cells, [&](const Json& nodes) {
      for (const Json& node : nodes) {
        if (numbers_.try_emplace(key_of(node), numbers_.size()).second) {
          nodes_.push_back(&node);
        }
      }
    });
    boost::disjoint_sets_with_storage<> sets(nodes_.size());
    for_each_group(cells, [&](const Json& nodes) {
      for (const Json& node : nodes) {
        sets.union_set(numbers_.at(key_of(nodes[0])), numbers_.at(key_of(node)));
      }
    });
    std::map<std::size_t, Json> members;
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      members[roots_.emplace_back(sets.find_set(i))].push_back(*nodes_[i]);
    }
    for (const auto& [root, nodes] : members) {
      names_[root] = name_nodes(nodes);
    }
  }

  const std::pair<std::string, std::string>& names_of(const Json& group) const {
    return names_.at(roots_[numbers_.at(key_of(group["nodes"][0]))]);
  }

private:
  static std::pair<std::string, std::string> key_of(const Json& node) {
    return {node["layer"], node["op"]};
  }

  static void for_each_group(const Cells& cells, const std::function<void(const Json&)>& visit) {
    for (const Json* cell : cells) {
      for (const Json& group : list_at(*cell, "/launch_groups")) {
        visit(group["nodes"]);
      }
    }
  }

  std::map<std::pair<std::string, std::string>, std::size_t> numbers_;
  std::vector<const Json*> nodes_;
  std::vector<std::size_t> roots_;
  std::map<std::size_t, std::pair<std::string, std::string>> names_;
};

Breakdown breakdown_of(const Json& cell, const Parts& parts) {
  Breakdown breakdown;
  double rest = number_at(cell, "/step_ms/median");
  const auto add = [&](const std::string& layer, const std::string& ops, double ms) {
    breakdown.layers[layer] += ms;
    breakdown.ops[ops] += ms;
    rest -= ms;
  };
  for (const Json& group : list_at(cell, "/launch_groups")) {
    const auto& [layers, ops] = parts.names_of(group);
    add(fmt::format("{} ({})", layers, ops), ops, group.value("ms", 0.0));
  }
  for (const auto& [phase, ms] : cell["outside_plan_ms"].items()) {
    add("(" + phase + ")", "(" + phase + ")", ms);
  }
  if (std::abs(rest) > 1e-9) {
    add(remainder_name, remainder_name, rest);
  }
  return breakdown;
}

} // namespace

std::pair<std::string, std::string> name_nodes(const Json& nodes) {
  const auto is_small = [](const Json& node) { return is_small_op(node["op"]); };
  const bool all_small = std::all_of(nodes.begin(), nodes.end(), is_small);
  Row layers;
  std::set<std::string> ops;
  for (const Json& node : nodes) {
    if (all_small || !is_small(node)) {
      ops.insert(node["op"].get<std::string>());
      if (std::ranges::count(layers, node["layer"].get<std::string>()) == 0) {
        layers.push_back(node["layer"]);
      }
    }
  }
  return {joined(layers), joined({ops.begin(), ops.end()})};
}

std::map<const Json*, Breakdown> break_down(const Cells& cells) {
  std::map<std::string, Cells> by_model;
  for (const Json* cell : cells) {
    if ((*cell)["status"] == "ok" && cell->contains("outside_plan_ms")) {
      by_model[(*cell)["model"]].push_back(cell);
    }
  }
  std::map<const Json*, Breakdown> all;
  for (const auto& [model, own] : by_model) {
    const Parts parts(own);
    for (const Json* cell : own) {
      all[cell] = breakdown_of(*cell, parts);
    }
  }
  return all;
}

double phase_ms(const Json& cell, const std::string& phase) {
  return has_disturbed_phases(cell)
             ? NAN
             : number_at(cell, "/phases/" + phase + "/share") * number_at(cell, "/step_ms/median");
}

bool has_disturbed_phases(const Json& cell) {
  const double step = number_at(cell, "/step_ms/median");
  const auto contradicts = [&](const std::string& phase) {
    const double in_phases = step * number_at(cell, "/phases/" + phase + "/share");
    const double in_layers = number_at(cell, "/outside_plan_ms/" + phase);
    return std::abs(in_phases - in_layers) > 0.02 * step + std::min(in_phases, in_layers) / 2;
  };
  // On a GPU the two may rightly differ, by the gaps between kernels.
  return !text_at(cell, "/device/threads").empty() && std::ranges::any_of(phase_names, contradicts);
}

double flop_ceiling(const Json& cell) {
  double ceiling = number_at(cell, "/ceilings/flops_per_second");
  for (const Json& group : list_at(cell, "/launch_groups")) {
    if (const double ms = number_at(group, "/ms"); ms > 0) {
      ceiling = std::max(ceiling, 1000 * number_at(group, "/flops") / ms);
    }
  }
  return ceiling;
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
