#include "ops/op_def.hpp"

#include "ops/families.hpp"

#include <unordered_map>

namespace bh::host {
namespace {

struct Registered {
  const OpDef& def;
  const NodeType& type;
};

const Registered* find_op(const std::string& op) {
  static const auto by_op = [] {
    std::unordered_map<std::string, Registered> made;
    for (const OpDef& def : op_defs()) {
      for (const NodeType& type : def.nodes) {
        made.emplace(type.op, Registered{def, type});
      }
    }
    return made;
  }();
  const auto found = by_op.find(op);
  return found != by_op.end() ? &found->second : nullptr;
}

const Registered& registered(const Node& node) {
  const Registered* found = find_op(node.op);
  if (found == nullptr) {
    throw Error("the op " + node.op + " has no definition");
  }
  return *found;
}

} // namespace

const std::vector<OpDef>& op_defs() {
  static const auto all = [] {
    std::vector<OpDef> made;
    for (const auto family :
         {ops::products, ops::attentions, ops::parameters, ops::normalisations, ops::activations,
          ops::pools, ops::arithmetic, ops::transforms, ops::indexing, ops::losses}) {
      std::ranges::move(family(), std::back_inserter(made));
    }
    return made;
  }();
  return all;
}

const OpDef* find_layer(const std::string& name) {
  const auto found = std::ranges::find(op_defs(), name, &OpDef::name);
  return found != op_defs().end() && found->build != nullptr ? &*found : nullptr;
}

const OpDef& def_of(const Node& node) { return registered(node).def; }

bool has_trait(const Node& node, Trait trait) {
  return (registered(node).type.traits & trait) != 0;
}

bool is_small_op(const std::string& op) {
  const Registered* found = find_op(op);
  return found != nullptr && (found->type.traits & Trait::minor) != 0;
}

bool is_product(const std::string& op) {
  const Registered* found = find_op(op);
  return found != nullptr && found->type.macs != nullptr;
}

bool applies_filter(const Graph& graph, const Node& node) {
  return node.phase == BH_FORWARD && is_product(node.op) && node.inputs.size() > 1 &&
         graph.input(node, 1).kind == BH_FILTER;
}

std::int64_t count_macs(const Graph& graph, const Node& node) {
  const auto macs = registered(node).type.macs;
  return macs != nullptr ? macs(graph, node) : 0;
}

std::int64_t count_macs(const Graph& graph) {
  return sum_of(graph.nodes, [&](const Node& node) { return count_macs(graph, node); });
}

} // namespace bh::host
