// The model that is being made: layers as a model file has them, with their weights. Many are made
// on the way to a fused one, or for an output that is not used, and are never written.
#pragma once

#include "importers/onnx/tensors/constant.hpp"
#include "importers/onnx/tensors/view.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <variant>

namespace bh::importer {

using Argument = std::variant<std::int64_t, double, Sizes, std::string>;
using Arguments = std::map<std::string, Argument>;
/// The only two values that a tensor takes.
using Levels = std::array<double, 2>;

struct Layer {
  std::string kind; ///< As in a model file, or "input".
  std::vector<std::size_t> from;
  Extent extent;
  Arguments arguments = {};
  std::map<std::string, Constant> values = {}; ///< By "weight", "bias" and so on.
  std::string name = {};
  std::vector<std::string> ties = {};
  bool holds_indices = false; ///< It is an input of tokens or a mask.
  bool reads_input = false;   ///< Directly or not.
  bool reads_weights = false; ///< Likewise.
  std::optional<Levels> levels = {};
  /// Of a head that has been given another number of outputs: the number and values that it had.
  std::int64_t replaced_outputs = 0;
  std::map<std::string, Constant> replaced = {};

  template <class T> const T& get(const std::string& key) const {
    return std::get<T>(arguments.at(key));
  }
  bool is_tied(const std::string& part) const {
    return std::ranges::any_of(ties, [&](const auto& tie) { return tie.ends_with("." + part); });
  }
  bool is_stored() const { return kind == "parameter" || kind == "constant"; }
  bool is_product() const { return kind == "conv" || kind == "conv_transpose" || kind == "linear"; }
};

class Layers {
public:
  /// Returns an earlier layer instead, if that computes the same.
  std::size_t add(Layer layer);
  /// A parameter or a constant, as the origin of `values` says.
  std::size_t add_stored(const Constant& values, const Extent& extent);
  /// A layer whose axes are these factors of `source`. Those of a stored layer may leave some out.
  std::size_t arranged(std::size_t source, const std::array<Factors, 3>& axes);

  Layer& operator[](std::size_t index) { return all_.at(index); }
  const Layer& operator[](std::size_t index) const { return all_.at(index); }
  /// The layers that `outputs` need, each with its number of readers. An output counts as one.
  std::map<std::size_t, int> needed_for(const std::vector<std::size_t>& outputs) const;

  std::string scope; ///< The name that new layers start with.

private:
  std::size_t with_repeats(std::size_t source, std::array<Factors, 3> axes);

  std::deque<Layer> all_;
  std::map<std::tuple<std::string, std::vector<std::size_t>, Arguments>, std::size_t> known_;
};

inline Sizes sizes_of(const Extent& extent) { return {extent.begin(), extent.end()}; }

} // namespace bh::importer
