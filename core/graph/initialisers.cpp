#include "graph/initialisers.hpp"

namespace bh::host {
namespace {

Initialiser read_initialiser(const Value* rule, const Shape& filter) {
  const auto fan_in = static_cast<double>(filter.c * filter.h * filter.w);
  const auto fan_out = static_cast<double>(filter.n * filter.h * filter.w);
  if (rule != nullptr && std::isalpha(static_cast<unsigned char>(rule->as_text()[0])) == 0) {
    return {Initialiser::Kind::normal, rule->as_real(0, 1e6)};
  }
  const std::string name = rule != nullptr
                               ? rule->as_choice({"uniform", "kaiming_fan_in", "kaiming_fan_out"})
                               : "uniform";
  if (name == "uniform") {
    return {Initialiser::Kind::uniform, 1 / std::sqrt(fan_in)};
  }
  return {Initialiser::Kind::normal, std::sqrt(2 / (name == "kaiming_fan_in" ? fan_in : fan_out))};
}

} // namespace

Names initialiser_keys() {
  Names keys;
  for (const OpDef& def : op_defs()) {
    if (is_product(def.name)) {
      keys.insert(keys.end(), {def.name, def.name + "_bias"});
    }
  }
  return keys;
}

void choose_initialisers(Network& network, const Value& init) {
  init.allow_keys(initialiser_keys());
  for (const Value& rule : init.entries()) {
    read_initialiser(&rule, {}); // A mistake is reported even if no layer uses the rule.
  }
  const auto consumers = network.graph.consumers();
  for (Variable& variable : network.variables) {
    if (variable.is_weight_or_bias()) {
      const Node& layer = network.graph.nodes[consumers[variable.tensor][0]];
      const std::string key = layer.op + (variable.purpose == Purpose::bias ? "_bias" : "");
      variable.initialiser = read_initialiser(init.find(key), network.graph.input(layer, 1).shape);
    }
  }
}

} // namespace bh::host
