// Where the elements of an ONNX tensor lie in a layer's result, which has only C, H and W.
// Reshaping, transposing and broadcasting change nothing but the view.
#pragma once

#include "importers/onnx/tensors/sizes.hpp"

#include <array>
#include <optional>

namespace bh::importer {

/// A part of a dimension: 768 features may be 12 heads times 64. Its size is above 1.
struct Factor {
  static constexpr std::int64_t batch = -1;

  std::int64_t size = 0;
  /// Within a sample, by the order C, H, W. 0 repeats, and `batch` steps through the samples.
  std::int64_t stride = 0;

  bool is_batch() const { return stride == batch; }
  bool is_repeat() const { return stride == 0; }
  bool is_stored() const { return stride > 0; }
  bool operator==(const Factor&) const = default;
};

/// The outermost first.
using Factors = std::vector<Factor>;
/// The sizes of the three axes: C, H and W.
using Extent = std::array<std::int64_t, 3>;
/// The dimensions that make up each axis.
using Placement = std::array<Dims, 3>;

/// Its stored factors cover the layer's result exactly once. A file whose batch is 1 has no factor
/// for it.
struct View {
  Extent extent{1, 1, 1};
  std::vector<Factors> factors; ///< By dimension.

  std::size_t rank() const { return factors.size(); }
  Sizes dims() const;
  Factors flattened() const;
  std::int64_t stride_of(std::size_t axis) const;
  std::size_t axis_of(const Factor& stored) const;
  /// The dimension that is exactly the channels.
  std::optional<std::size_t> channel_dim() const;
  /// Whether it has stored factors, and all of them are among the channels.
  bool lies_in_channels(std::size_t dim) const;
  Dims stored_dims() const;
  void require_within_sample(std::size_t dim) const;
  bool operator==(const View&) const = default;
};

/// One factor, or none for a size of 1.
Factors factors_of(std::int64_t size, std::int64_t stride = 1);
std::int64_t size_of(const Factors& factors);
bool has_batch(const Factors& factors);
bool has_repeat(const Factors& factors);
bool has_stored(const Factors& factors);
/// Joins neighbours that step through memory as one.
Factors merged(const Factors& factors);
/// Deals `factors` out to dimensions of these sizes, if that can be done by splitting them.
std::optional<std::vector<Factors>> regrouped(const Factors& factors, const Sizes& dims);

/// The same order of elements, with each factor within one axis. Where only a flat layer allows
/// that, the extent is flat.
View aligned(View view);
/// A dense view of dimensions like these. Those that are not placed may have no stored factor.
View laid_out(std::vector<Factors> factors, const Placement& placement);
/// With `dim` as the channels, and the last of the `others` as the width.
Placement around(std::size_t dim, const Dims& others);

/// The first `count` dimensions of several views of one shape, each with the factors of a view
/// that has the batch there, or else of one that does not repeat.
struct JointDims {
  JointDims(const std::vector<View>& views, std::size_t count);

  std::vector<Factors> factors;
  Dims stored; ///< In any of the views.
};

/// A layout in which one dimension is the outermost part of an axis, so that it can be cut or
/// extended.
struct Cut {
  /// Keeps the layout of `given` if it can. If `alone`, the dimension is the whole axis.
  Cut(const View& given, std::size_t along, bool alone);

  View with_size(std::int64_t size) const;

  View view;
  std::size_t dim;
  std::size_t axis = 0;
  std::int64_t unit = 1; ///< The axis's elements for each of the dimension's.

private:
  bool find_axis(bool alone);
};

} // namespace bh::importer
