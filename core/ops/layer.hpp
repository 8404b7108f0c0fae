#pragma once

#include "base/expression.hpp"
#include "ops/op_def.hpp"
#include "ops/variable.hpp"

namespace bh::host {

/// One use of a layer in a model file: what its definition reads, and what that adds to the graph.
class Layer {
public:
  const OpDef& def;
  std::string name; ///< In full, such as "layer1.0.conv1".
  const Value& arguments;
  const Scope& scope;
  Tensors inputs;
  bool training;
  Graph& graph;
  std::vector<Variable>& variables;

  /// Each reads an argument that `def` declares, within its range or else as its fallback.
  std::int64_t size(const std::string& argument) const { return sizes(argument)[0]; }
  Pair pair(const std::string& argument) const;
  std::vector<std::int64_t> sizes(const std::string& argument) const;
  /// A real, a flag, or the index of a choice.
  double number(const std::string& argument) const;

  Shape input_shape(std::size_t i = 0) const { return graph.tensors[inputs[i]].shape; }
  /// The shape that results from sliding a window over the input.
  Shape slide(Pair span, Pair stride, Pair pad) const;

  std::int32_t add_variable(Purpose purpose, const Shape& shape, std::int64_t fan_in = 1);
  /// Appends a node, and returns its result.
  std::int32_t add_node(const std::string& op, Tensors operands, const Shape& shape,
                        Attributes attributes = {});
  /// Gives that node a further output. Its name is a suffix.
  void add_output(Tensor tensor);

  [[noreturn]] void fail(const std::string& message) const;

private:
  std::int32_t add_tensor(Tensor tensor);
};

inline std::vector<double> attribute(Pair pair) {
  return {static_cast<double>(pair.h), static_cast<double>(pair.w)};
}

} // namespace bh::host
