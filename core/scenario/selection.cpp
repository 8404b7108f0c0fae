#include "scenario/selection.hpp"

#include "base/json_fields.hpp"
#include "graph/network.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fnmatch.h>

#include <set>
#include <span>

namespace bh::host {
namespace {

std::vector<Value> read_patterns(const Value& value) {
  std::vector<Value> patterns = value.as_list();
  for (Value& pattern : patterns) {
    pattern.as_text();
    pattern.quoted = true; // A layer may be called "0", or "1.10".
  }
  return patterns;
}

/// A layer's or a block's name stands for all that is in it.
bool fits_pattern(const std::string& name, const Value& pattern) {
  return name == pattern.text || fnmatch(pattern.text.c_str(), name.c_str(), 0) == 0 ||
         fnmatch((pattern.text + ".*").c_str(), name.c_str(), 0) == 0;
}

/// Empty for a variable that is no parameter.
std::string kind_of_parameter(const Variable& variable, const std::set<std::int32_t>& tables) {
  switch (variable.purpose) {
  case Purpose::weight:
    return tables.contains(variable.tensor) ? "embedding" : "weight";
  case Purpose::bias:
    return "bias";
  case Purpose::gamma:
    return "norm_weight";
  case Purpose::beta:
    return "norm_bias";
  case Purpose::operand:
    return "other";
  default:
    return "";
  }
}

void require_match(const Value& pattern, const Names& names) {
  if (std::ranges::any_of(names, [&](auto& name) { return fits_pattern(name, pattern); })) {
    return;
  }
  constexpr std::size_t most_shown = 8;
  const std::size_t shown = std::min(names.size(), most_shown);
  pattern.fail(
      fmt::format("\"{}\" matches no parameter. The model has {}{}. bench-host describe "
                  "lists its layers.",
                  pattern.text, fmt::join(std::span(names).first(shown), ", "),
                  shown < names.size() ? fmt::format(" and {} more", names.size() - shown) : ""));
}

} // namespace

Selection read_selection(const Value& value) {
  Selection selection{.location = value.location};
  if (!value.is_map()) {
    selection.patterns = read_patterns(value);
    return selection;
  }
  value.allow_keys(selection_keys);
  for (const Value& entry : value.entries()) {
    if (entry.as_list().empty()) {
      entry.fail("the list is empty.");
    }
    if (entry.key != "kind") {
      (entry.key == "match" ? selection.patterns : selection.exceptions) = read_patterns(entry);
      continue;
    }
    for (const Value& kind : entry.as_list()) {
      add_once(selection.kinds, kind.as_choice({"weight", "bias", "embedding", "norm",
                                                "norm_weight", "norm_bias", "other"}));
    }
  }
  return selection;
}

Value selection_value(const Selection& selection) {
  Value map;
  for (const Value& list :
       {to_value(selection.patterns, "match"), to_value(selection.kinds, "kind"),
        to_value(selection.exceptions, "except")}) {
    if (!list.items.empty()) {
      map.set(list);
    }
  }
  return map;
}

std::vector<std::size_t> select_parameters(const Network& network, const Selection& selection) {
  std::set<std::int32_t> tables;
  for (const Node& node : network.graph.nodes) {
    if (node.op == "embedding") {
      tables.insert(node.inputs[1]);
    }
  }
  Names names;
  std::vector<std::size_t> selected;
  for (std::size_t i = 0; i < network.variables.size(); ++i) {
    const std::string kind = kind_of_parameter(network.variables[i], tables);
    if (kind.empty()) {
      continue;
    }
    const std::string& name = names.emplace_back(network.tensor(network.variables[i].tensor).name);
    const auto fits = [&](const Value& pattern) { return fits_pattern(name, pattern); };
    const auto is_kind = [&](const std::string& wanted) { return kind.starts_with(wanted); };
    if ((selection.patterns.empty() || std::ranges::any_of(selection.patterns, fits)) &&
        (selection.kinds.empty() || std::ranges::any_of(selection.kinds, is_kind)) &&
        std::ranges::none_of(selection.exceptions, fits)) {
      selected.push_back(i);
    }
  }
  for (const auto* patterns : {&selection.patterns, &selection.exceptions}) {
    std::ranges::for_each(*patterns, [&](const Value& pattern) { require_match(pattern, names); });
  }
  if (selected.empty()) {
    selection.location.fail("this selects none of the model's parameters.");
  }
  return selected;
}

void freeze_parameters(Network& network, const Selection& selection) {
  if (selection.is_given()) {
    for (const std::size_t variable : select_parameters(network, selection)) {
      network.variables[variable].frozen = true;
    }
  }
}

} // namespace bh::host
