// The model that is being made: layers as a model file has them, with their weights.
#pragma once

#include "importers/onnx/constants.hpp"

#include <bench_host/abi.h>

#include <set>

namespace bh::importer {

struct Layer {
  std::string name;
  std::string kind;
  std::vector<std::size_t> from;
  std::map<std::string, std::string> arguments = {}; ///< As YAML.
  std::map<std::string, SharedConstant> values = {}; ///< By "weight", "bias" and so on.
  Sizes dims = {};                                   ///< Of its result: N, C, H, W.
};

/// A layer's result, in the shape in which the ONNX graph sees it. Reshaping costs nothing until a
/// layer needs it, so that flattening in front of a linear layer never does.
struct Activation {
  std::size_t layer = 0;
  Sizes dims;
};

class Layers {
public:
  /// The first layer stands for the input.
  explicit Layers(const Sizes& input);

  /// Its name is made unique.
  std::size_t add(Layer layer);
  Layer& operator[](std::size_t index) { return all_.at(index); }
  /// A layer whose result has the activation's dimensions, with ones for those that it lacks.
  std::size_t in_shape(const Activation& activation);

  /// Something was decided that holds only at the size that was read.
  void fix_input() { fixed_ = true; }

  /// Sends those that `output` needs.
  void send(std::size_t output, const bh_model_sink& sink) const;

private:
  std::vector<Layer> all_;
  bool fixed_ = false;
  std::set<std::string> names_{"input", "loss"};
};

std::string yaml_list(const Sizes& sizes);
std::string yaml_number(float value);

} // namespace bh::importer
