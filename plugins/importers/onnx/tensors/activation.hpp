// Tensors that the model computes, in the shape in which the ONNX graph sees them.
#pragma once

#include "importers/onnx/tensors/layers.hpp"

namespace bh::importer {

struct Activation {
  Layers* layers = nullptr;
  std::size_t index = 0;
  View view;
  Type type = Type::real; ///< In the file. Layers hold floats, apart from inputs of indices.

  Layer& layer() const { return (*layers)[index]; }
  Sizes dims() const { return view.dims(); }
  std::size_t rank() const { return view.rank(); }
  /// The result of a new layer, of the same type as this.
  Activation then(const std::string& kind, std::vector<std::size_t> from, const View& result,
                  Arguments arguments = {}, std::map<std::string, Constant> values = {}) const;
  /// The result of a new layer that reads this one and keeps its layout.
  Activation then(const std::string& kind, Arguments arguments = {}) const;
  bool operator==(const Activation&) const = default;
};

/// A parameter or a constant layer that holds `values`.
Activation lifted(Layers& layers, Constant values);

// These three make no layer, unless a reshape cuts across transposed dimensions.
Activation reshaped(Activation x, const Sizes& dims);
Activation transposed(Activation x, const Dims& order);
Activation expanded(Activation x, const Sizes& dims);

/// A layer that holds `x` as `target` lays it out. With `broadcast`, an axis along which x only
/// repeats has a size of 1.
std::size_t conformed(const Activation& x, const View& target, bool broadcast = false);
Activation placed(const Activation& x, const Placement& placement);
/// The same tensor, in a layer whose channels are `dim`.
Activation with_channels(const Activation& x, std::size_t dim);
/// Applies a layer that works on the channels of each pixel to the dimensions `dims`.
Activation over_dims(const Activation& x, const Dims& dims, const std::string& kind,
                     const Arguments& arguments = {});
/// A layout for several tensors of one shape: if possible, one that one of them has already.
View common_view(std::vector<Activation> parts);

} // namespace bh::importer
