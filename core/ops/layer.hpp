#pragma once

#include "base/expression.hpp"
#include "ops/op_def.hpp"
#include "ops/variable.hpp"

#include <set>

namespace bh::host {

/// A forward graph while it is built.
struct Assembly {
  Graph& graph;
  std::vector<Variable>& variables;
  const Value& init; ///< The model file's rules for initial values.
  std::int64_t batch;
  bool training;
  /// Tensors that do not depend on the samples, and whose N is 1 at any batch size.
  std::set<std::int32_t> unbatched = {};
  std::map<std::int32_t, std::int64_t> vocabularies = {}; ///< Of the inputs of whole numbers.
};

/// One use of a layer in a model file: what its definition reads, and what that adds to the graph.
class Layer {
public:
  const OpDef& def;
  std::string name; ///< In full, such as "layer1.0.conv1".
  const Value& arguments;
  const Scope& scope;
  Tensors inputs;
  Assembly& assembly;
  Graph& graph = assembly.graph;
  bool training = assembly.training;

  bool has(const std::string& argument) const { return arguments.find(argument) != nullptr; }
  /// Each reads an argument that `def` declares, within its range or else as its fallback.
  std::int64_t size(const std::string& argument) const { return sizes(argument)[0]; }
  Pair pair(const std::string& argument) const;
  std::vector<std::int64_t> sizes(const std::string& argument) const;
  /// With an N of 1.
  Shape shape(const std::string& argument) const;
  /// A real, a flag, or the index of a choice.
  double number(const std::string& argument) const;

  Shape input_shape(std::size_t i = 0) const { return graph.tensors[inputs[i]].shape; }
  /// The shape that results from sliding a window over the input.
  Shape slide(Pair span, Pair stride, Pair pad) const;

  /// Returns an earlier layer's instead, if the argument `tie` names one for this purpose. A bias
  /// gives the shape of its `filter`, on which its initial values depend.
  std::int32_t add_variable(Purpose purpose, const Shape& shape, std::optional<Shape> filter = {});
  /// A parameter or a constant, as an activation whose N is 1.
  std::int32_t add_operand(Purpose purpose, const Shape& shape, double fallback_value);
  bool is_batched(std::int32_t tensor) const { return !assembly.unbatched.contains(tensor); }
  /// `tensor` itself, or else repeated so that it has that shape, and a batch if `batched`.
  std::int32_t expanded(std::int32_t tensor, Shape shape, bool batched);
  /// Gives all the inputs a batch, if one has.
  void match_batches();
  /// Appends a node, and returns its result.
  std::int32_t add_node(const std::string& op, Tensors operands, const Shape& shape,
                        Attributes attributes = {});
  /// Gives that node a further output. Its name is a suffix.
  void add_output(Tensor tensor);

  [[noreturn]] void fail(const std::string& message) const;

private:
  std::int32_t add_tensor(Tensor tensor);
  std::int32_t find_tied(const std::string& suffix, const Shape& shape, Purpose purpose) const;
};

inline std::vector<double> attribute(Pair pair) {
  return {static_cast<double>(pair.h), static_cast<double>(pair.w)};
}

} // namespace bh::host
