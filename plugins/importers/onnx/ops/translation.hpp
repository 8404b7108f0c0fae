// All that is known of a graph while its nodes become layers.
#pragma once

#include "importers/onnx/inputs.hpp"
#include "importers/onnx/tensors/activation.hpp"

#include <set>

namespace bh::importer {

/// What a name in the graph stands for. A tensor that is computed from parameters alone is both a
/// constant and, in training, the activation through which they get their gradients.
struct Value {
  Value() = default;
  Value(Constant known) : constant(std::move(known)) {}
  Value(Activation computed) : activation(std::move(computed)) {}

  bool is_missing() const { return !constant && !activation && !sequence; }
  Sizes dims() const;
  Type type() const;

  std::optional<Constant> constant;
  std::optional<Activation> activation;
  std::shared_ptr<const std::vector<Value>> sequence;
  /// Why it is missing. Empty if only because one of its node's inputs is.
  std::string refusal;
};

/// Which keys an attention hides.
struct Masking {
  bool causal = false;
  const Input* padding = nullptr;
};

struct Translation {
  Translation(const File& source, bool trains, Inputs planned)
      : file(source), training(trains), inputs(std::move(planned)) {}
  Translation(const Translation&) = delete;
  Translation& operator=(const Translation&) = delete;

  /// Refuses a name that nothing has given.
  const Value& at(const std::string& name) const;
  /// Null unless `name` is an activation and no constant.
  const Activation* activation(const std::string& name) const;
  /// The number that `name` is, unless that is trained.
  std::optional<double> number(const std::string& name) const;
  /// The node that makes `name`, behind any that pass their input on. Null if there is none, or if
  /// `op` is given and the node is of another.
  const Node* producer(const std::string& name, const std::string& op = "") const;

  const File& file;
  bool training;
  Inputs inputs;
  Layers layers;
  std::map<std::string, Value> values;
  std::map<std::string, const Node*> producers;
  std::deque<Graph> copies; ///< Of subgraphs, one for each time that they run.
  /// By the mask's name and the way in which it is used.
  std::map<std::string, std::optional<Masking>> maskings;
  /// Masks that would hide keys if they were inverted.
  std::set<std::string> to_invert;
};

} // namespace bh::importer
