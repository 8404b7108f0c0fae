#include "importers/onnx/translate.hpp"

#include "importers/onnx/ops/masks.hpp"
#include "importers/onnx/ops/rules.hpp"
#include "importers/onnx/patterns/patterns.hpp"
#include "importers/onnx/subgraphs.hpp"
#include "importers/onnx/tensors/arithmetic.hpp"

#include <algorithm>
#include <sstream>

namespace bh::importer {
namespace {

/// The module's name where PyTorch left one, in a path such as "/layer1/layer1.0/conv1/Conv".
std::string module_of(const Node& node) {
  Names parts;
  std::istringstream path(node.name.starts_with('/') ? node.name.substr(1) : "");
  for (std::string part; std::getline(path, part, '/');) {
    if (!parts.empty() && part.starts_with(parts.back() + '.')) {
      parts.pop_back();
    }
    parts.push_back(part);
  }
  // A join is a line in its module, where the others are modules themselves.
  const bool joins = node.op == "Add" || node.op == "Mul" || node.op == "Concat";
  std::string name;
  for (std::size_t i = 0; i + (joins ? 0 : 1) < parts.size(); ++i) {
    name += (i > 0 ? "." : "") + parts[i];
  }
  return name;
}

void add_input(Translation& graph, Input& input) {
  Layer layer{"input", {}, input.view.extent};
  layer.holds_indices = input.kind != Input::Kind::values;
  input.layer = graph.layers.add(layer);
  Activation x{&graph.layers, input.layer, input.view, input.type};
  if (input.kind == Input::Kind::mask) {
    x = input.inverted ? affine(indicator_of(x), -1, 1) : indicator_of(x);
  }
  graph.values[input.name] = x;
}

/// Nothing if the node fails only because an input is missing.
std::vector<Value> node_results(Translation& graph, const Node& node) {
  require(find_rule(node.op) != nullptr || has_subgraph(node), "");
  std::vector<const Value*> inputs;
  bool lacks_input = false;
  for (const std::string& name : node.inputs) {
    inputs.push_back(name.empty() ? nullptr : &graph.at(name));
    lacks_input |= !name.empty() && inputs.back()->is_missing();
  }
  // These can do without an input's values.
  if (lacks_input && node.op != "Shape" && node.op != "Where" && node.op != "Attention") {
    return {};
  }
  try {
    return has_subgraph(node) ? run_subgraphs(graph, node) : apply_rule(graph, node, inputs);
  } catch (const Refusal&) {
    if (lacks_input) {
      return {};
    }
    throw;
  }
}

void recognise_patterns(Translation& graph, const Node& node) {
  for (const auto recognise : {recognise_gate, recognise_norm, recognise_attention}) {
    if (const auto found = recognise(graph, node)) {
      graph.values[node.outputs[0]] = *found;
      return;
    }
  }
}

/// Returns the reason if `action` is refused.
std::optional<std::string> refusal_of(const std::function<void()>& action) {
  try {
    action();
    return std::nullopt;
  } catch (const Refusal& refusal) {
    return refusal.what();
  } catch (const std::out_of_range&) {
    return "that lacks an input, an attribute or a dimension";
  }
}

} // namespace

void translate_nodes(Translation& graph, const std::vector<Node>& nodes) {
  for (const Node& node : nodes) {
    if (node.outputs.empty()) {
      continue;
    }
    graph.layers.scope = module_of(node);
    std::vector<Value> results;
    const auto refusal = refusal_of([&] { results = node_results(graph, node); });
    for (const std::string& name : node.inputs) {
      // With each name given once, and before it is read, no walk through the graph can circle.
      require(name.empty() || graph.values.contains(name) || graph.file.unreadable.contains(name),
              "a node reads \"" + name + "\", which nothing before it gives");
    }
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      Value value = i < results.size() ? results[i] : Value();
      if (refusal || (value.is_missing() && !results.empty())) {
        const std::string why =
            refusal.value_or("whose output " + std::to_string(i + 1) + " is used");
        value.refusal = node.op + (why.empty() ? "" : " ") + why;
      }
      const std::string& name = node.outputs[i];
      if (!name.empty()) {
        require(!graph.file.unreadable.contains(name) &&
                    graph.values.emplace(name, std::move(value)).second,
                "two nodes give \"" + name + "\"");
        graph.producers[name] = &node;
      }
    }
    if (!refusal) {
      refusal_of([&] { recognise_patterns(graph, node); }); // The node's own layers serve then.
    }
  }
}

void translate(Translation& graph) {
  graph.values.insert(graph.file.constants.begin(), graph.file.constants.end());
  for (Input& input : graph.inputs.all) {
    add_input(graph, input);
  }
  translate_nodes(graph, graph.file.graph.nodes);
}

std::string refusals_behind(const Translation& graph, const Names& names) {
  std::map<std::string, int> counts;
  std::set<const Node*> seen;
  for (Names open = names; !open.empty();) {
    const auto value = graph.values.find(open.back());
    const auto node = graph.producers.find(open.back());
    open.pop_back();
    if (value == graph.values.end() || !value->second.is_missing() ||
        node == graph.producers.end() || !seen.insert(node->second).second) {
      continue;
    }
    if (!value->second.refusal.empty()) {
      ++counts[value->second.refusal];
    }
    open = followed_by(std::move(open), node->second->inputs);
  }
  std::string list;
  for (const auto& [what, count] : counts) {
    list += (list.empty() ? "" : "; ") + what +
            (count > 1 ? " (" + std::to_string(count) + " nodes)" : "");
  }
  return list;
}

} // namespace bh::importer
