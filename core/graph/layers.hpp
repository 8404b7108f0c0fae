// The layers that model files can use, with their shape rules.
#pragma once

#include "graph/expression.hpp"
#include "graph/network.hpp"

namespace bh::host {

/// One use of a layer in a model file.
struct LayerCall {
  std::string name; ///< In full, such as "layer1.0.conv1".
  const Value& arguments;
  const Scope& scope;
  std::vector<std::int32_t> inputs;
  bool training;
};

struct LayerKind {
  Names arguments;
  bool joins = false; ///< Takes two inputs or more, not one.
  /// Appends the layer and returns its result.
  std::int32_t (*append)(Network& network, const LayerCall& call) = nullptr;
};

const std::map<std::string, LayerKind>& layer_kinds();

} // namespace bh::host
