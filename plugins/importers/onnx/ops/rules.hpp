// What becomes of each ONNX op.
#pragma once

#include "importers/onnx/ops/call.hpp"

namespace bh::importer {

/// Returns a node's first result, or throws Refusal.
using Handler = std::function<Value(Call&)>;

struct Rule {
  Handler convert = {}; ///< Makes layers.
  Handler fold = {};    ///< Computes the result of constants.
  bool is_pointwise = false;
  bool takes_integers = false; ///< Layers compute in floats, which suits only some ops.
  /// Of later inputs, only the shape and the type are read.
  std::size_t inputs_by_value = SIZE_MAX;
};

using Rules = std::map<std::string, Rule>;

Rules attention_rules();
Rules constant_rules();
Rules logic_rules();
Rules normalisation_rules();
Rules pointwise_rules();
Rules product_rules();
Rules reduction_rules();
Rules resize_rules();
Rules shape_rules();
Rules window_rules();

/// Null for an op that is not known.
const Rule* find_rule(const std::string& op);

/// A node's results, from `inputs`: constants if it can be, and otherwise activations.
std::vector<Value> apply_rule(Translation& graph, const Node& node,
                              const std::vector<const Value*>& inputs);

/// What `name` would be if the values in `given` were those constants. Refuses if it depends on
/// another activation.
Constant evaluate(Translation& graph, const std::string& name, std::map<std::string, Value> given);

/// The model's inputs on whose values `name` depends.
std::vector<const Input*> sources_of(const Translation& graph, const std::string& name);

} // namespace bh::importer
