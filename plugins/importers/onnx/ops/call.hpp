// One node with the values of its inputs, as the rule for its op sees it.
#pragma once

#include "importers/onnx/ops/translation.hpp"

namespace bh::importer {

class Call {
public:
  /// An input that is left out is null.
  Call(Translation& translation, const Node& called, std::vector<const Value*> inputs)
      : graph(translation), node(called), inputs_(std::move(inputs)) {}

  std::int64_t opset() const { return graph.file.opset; }
  std::size_t input_count() const { return inputs_.size(); }
  bool has(std::size_t i) const { return i < inputs_.size() && inputs_[i] != nullptr; }
  const Value& input(std::size_t i) const;
  Sizes dims(std::size_t i = 0) const { return input(i).dims(); }
  const Constant& constant(std::size_t i) const;
  /// A constant is put in a layer.
  Activation activation(std::size_t i = 0) const;
  /// Likewise, where a tensor that the file stores is trained whatever it looks like.
  Activation parameter(std::size_t i) const;
  /// Values that a layer is to hold itself.
  Constant weights(std::size_t i, std::size_t rank) const;
  template <class Tensor> Tensor get(std::size_t i = 0) const {
    if constexpr (std::is_same_v<Tensor, Constant>) {
      return constant(i);
    } else {
      return activation(i);
    }
  }

  /// Null if the node lacks it. Each of these marks the attribute as honoured.
  const Attribute* attribute(const std::string& name);
  std::int64_t whole(const std::string& name, std::int64_t fallback);
  double real(const std::string& name, double fallback);
  std::string text(const std::string& name, const std::string& fallback);
  Sizes list(const std::string& name, const Sizes& fallback = {});
  /// For a setting that later opsets made the input `i`.
  Sizes list_or_input(const std::string& name, std::size_t i, const Sizes& fallback = {});
  double real_or_input(const std::string& name, std::size_t i, double fallback);
  /// For attributes that cannot change a result here.
  void ignore(const Names& names) { honoured_.insert(names.begin(), names.end()); }
  void require_all_honoured() const;

  Translation& graph;
  const Node& node;
  std::vector<Value> further_outputs;

private:
  std::vector<const Value*> inputs_;
  /// Opset 1's hint for reusing memory, and the precision inside an op, which AMP decides.
  std::set<std::string> honoured_{"consumed_inputs", "stash_type"};
};

} // namespace bh::importer
