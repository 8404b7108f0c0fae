#include "importers/onnx/ops/rules.hpp"

#include <algorithm>

namespace bh::importer {
namespace {

std::vector<Value> results_of(const Handler& handler, Call call) {
  Value first = handler(call);
  call.require_all_honoured();
  return followed_by({std::move(first)}, call.further_outputs);
}

/// Those of a node's inputs that are given, and whose values it reads.
std::vector<const Value*> read_by_value(const Rule& rule, std::vector<const Value*> inputs) {
  inputs.resize(std::min(inputs.size(), rule.inputs_by_value));
  std::erase(inputs, nullptr);
  return inputs;
}

std::vector<Value> folded(Translation& graph, const Node& node, const Rule& rule,
                          const std::vector<const Value*>& inputs) {
  std::vector<Value> results = results_of(rule.fold, {graph, node, inputs});
  const bool reads_weights = std::ranges::any_of(read_by_value(rule, inputs), [](const Value* one) {
    return one->constant && (one->constant->origin.trained || one->constant->origin.derived);
  });
  for (Value& result : results) {
    if (result.constant && result.type() == Type::real && result.constant->origin.name.empty()) {
      result.constant->origin.derived |= reads_weights;
    }
  }
  return results;
}

std::vector<Value> converted(Translation& graph, const Node& node, const Rule& rule,
                             const std::vector<const Value*>& inputs) {
  require(rule.convert != nullptr, "on anything but constants");
  require(rule.takes_integers || inputs.at(0) == nullptr || inputs[0]->type() == Type::real,
          "on integers");
  return results_of(rule.convert, {graph, node, inputs});
}

const Value& evaluated(Translation& graph, const std::string& name,
                       std::map<std::string, Value>& known, int depth) {
  if (known.contains(name) || graph.at(name).constant) {
    return known.contains(name) ? known.at(name) : graph.at(name);
  }
  const auto found = graph.producers.find(name);
  const Rule* rule = found != graph.producers.end() ? find_rule(found->second->op) : nullptr;
  require(rule != nullptr && rule->fold != nullptr && depth < 100, "that cannot be evaluated");
  const Node& node = *found->second;
  std::vector<const Value*> inputs;
  for (const std::string& input : node.inputs) {
    inputs.push_back(input.empty() ? nullptr
                     : inputs.size() < rule->inputs_by_value
                         ? &evaluated(graph, input, known, depth + 1)
                         : &graph.at(input));
  }
  const std::vector<Value> results = folded(graph, node, *rule, inputs);
  for (std::size_t i = 0; i < std::min(results.size(), node.outputs.size()); ++i) {
    known[node.outputs[i]] = results[i];
  }
  require(known.contains(name), "that cannot be evaluated");
  return known.at(name);
}

} // namespace

const Rule* find_rule(const std::string& op) {
  static const Rules all = [] {
    Rules rules;
    for (const auto family :
         {attention_rules, constant_rules, logic_rules, normalisation_rules, pointwise_rules,
          product_rules, reduction_rules, resize_rules, shape_rules, window_rules}) {
      rules.merge(family());
    }
    return rules;
  }();
  const auto found = all.find(op);
  return found != all.end() ? &found->second : nullptr;
}

std::vector<Value> apply_rule(Translation& graph, const Node& node,
                              const std::vector<const Value*>& inputs) {
  const Rule& rule = *find_rule(node.op);
  const auto is_known = [](const Value* value) { return value->constant.has_value(); };
  if (rule.fold == nullptr || !std::ranges::all_of(read_by_value(rule, inputs), is_known)) {
    return converted(graph, node, rule, inputs);
  }
  std::vector<Value> results;
  try {
    results = folded(graph, node, rule, inputs);
  } catch (const Refusal&) {
    if (rule.convert == nullptr) {
      throw;
    }
    return converted(graph, node, rule, inputs);
  }
  if (graph.training && results[0].constant && results[0].constant->origin.derived) {
    try {
      const std::vector<Value> computed = converted(graph, node, rule, inputs);
      for (std::size_t i = 0; i < results.size(); ++i) {
        results[i].activation = computed.at(i).activation;
      }
    } catch (const Refusal&) {
      // What no layer can compute is a table, such as one of sines, and is not trained.
      results[0].constant->origin = {};
    }
  }
  return results;
}

Constant evaluate(Translation& graph, const std::string& name, std::map<std::string, Value> given) {
  const Value& result = evaluated(graph, name, given, 0);
  require(result.constant.has_value(), "that cannot be evaluated");
  return *result.constant;
}

std::vector<const Input*> sources_of(const Translation& graph, const std::string& name) {
  std::set<std::string> reached{name};
  for (Names open{name}; !open.empty();) {
    const auto found = graph.producers.find(open.back());
    open.pop_back();
    if (found == graph.producers.end() || graph.at(found->first).constant) {
      continue;
    }
    const Names& inputs = found->second->inputs;
    const Rule* rule = find_rule(found->second->op);
    for (std::size_t i = 0; i < inputs.size() && (rule == nullptr || i < rule->inputs_by_value);
         ++i) {
      if (reached.insert(inputs[i]).second) {
        open.push_back(inputs[i]);
      }
    }
  }
  std::vector<const Input*> sources;
  for (const Input& input : graph.inputs.all) {
    if (reached.contains(input.name)) {
      sources.push_back(&input);
    }
  }
  return sources;
}

} // namespace bh::importer
