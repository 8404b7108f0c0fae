#include "importers/onnx/subgraphs.hpp"

#include "importers/onnx/translate.hpp"

#include <algorithm>

namespace bh::importer {
namespace {

const Graph& subgraph(const Node& node, const char* name) {
  const auto found = node.attributes.find(name);
  require(found != node.attributes.end() && !found->second.graphs.empty(),
          std::string("without its ") + name);
  return found->second.graphs.front();
}

constexpr std::size_t most_copies = 4096;

void rename(Graph& graph, const std::set<std::string>& local, const std::string& suffix) {
  const auto rename_all = [&](Names& names) {
    for (std::string& name : names) {
      name += !name.empty() && local.contains(name) ? suffix : "";
    }
  };
  rename_all(graph.inputs);
  rename_all(graph.outputs);
  for (Node& node : graph.nodes) {
    rename_all(node.inputs);
    rename_all(node.outputs);
    for (auto& attribute : node.attributes) {
      for (Graph& inner : attribute.second.graphs) {
        rename(inner, local, suffix);
      }
    }
  }
}

/// Each run has names of its own.
std::vector<Value> run_copy(Translation& graph, const Graph& original,
                            const std::vector<Value>& arguments) {
  require(graph.copies.size() < most_copies, "that runs more than 4096 times");
  require(original.inputs.size() == arguments.size(), "whose graph has other inputs");
  std::set<std::string> local(original.inputs.begin(), original.inputs.end());
  for (const Node& node : original.nodes) {
    local.insert(node.outputs.begin(), node.outputs.end());
  }
  Graph& copy = graph.copies.emplace_back(original);
  rename(copy, local, " #" + std::to_string(graph.copies.size()));
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    graph.values.emplace(copy.inputs[i], arguments[i]);
  }
  translate_nodes(graph, copy.nodes);
  std::vector<Value> results;
  for (const std::string& name : copy.outputs) {
    require(!graph.at(name).is_missing(), "that holds " + refusals_behind(graph, {name}));
    results.push_back(graph.at(name));
  }
  return results;
}

double decided(const Value& value) {
  require(value.constant.has_value(), "whose course depends on the input");
  return value.constant->scalar();
}

/// The body takes the count, the condition and the carried values, and gives the last two.
std::vector<Value> run_loop(Translation& graph, const Node& node) {
  const Graph& body = subgraph(node, "body");
  require(body.outputs.size() + 1 == node.inputs.size(), "with scan outputs");
  const bool is_counted = !node.inputs.at(0).empty();
  const bool is_conditional = !node.inputs.at(1).empty();
  std::vector<Value> state{is_conditional ? graph.at(node.inputs[1])
                                          : Constant::number(1, Type::boolean)};
  for (std::size_t i = 2; i < node.inputs.size(); ++i) {
    state.push_back(graph.at(node.inputs[i]));
  }
  for (std::int64_t pass = 0; !is_conditional || decided(state[0]) != 0; ++pass) {
    const auto count = static_cast<double>(pass);
    if (is_counted && count >= decided(graph.at(node.inputs[0]))) {
      break;
    }
    state = run_copy(graph, body, followed_by({Constant::number(count, Type::whole)}, state));
  }
  return {state.begin() + 1, state.end()};
}

} // namespace

std::vector<Value> run_subgraphs(Translation& graph, const Node& node) {
  if (node.op == "Loop") {
    return run_loop(graph, node);
  }
  const bool holds = decided(graph.at(node.inputs.at(0))) != 0;
  return run_copy(graph, subgraph(node, holds ? "then_branch" : "else_branch"), {});
}

} // namespace bh::importer
