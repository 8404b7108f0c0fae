// TMA's descriptions of tensors. Every box is 128 bytes wide, and lands in shared memory as lines
// with the swizzle that wgmma reads. fp32 is rounded to tf32 on the way.
#pragma once

#include "backends/custom/geometry.hpp"

#include <cuda.h>

#include <array>

namespace bh::custom {

inline constexpr int line_bytes = 128;

struct TensorRef {
  const void* data;
  bh_dtype dtype;
};

/// A dense tensor of three dimensions, innermost first, read in boxes of `lines` along the last.
CUtensorMap tiled_map(const TensorRef& tensor, const std::array<int, 3>& extents, int lines);

/// Attention's [sequence][token][head][channel], innermost first, with tokens `pitch` elements
/// apart. A box has `lines` tokens of one head.
CUtensorMap heads_map(const TensorRef& tensor, const std::array<int, 4>& extents, int pitch,
                      int lines);

/// Whether the window's strides and offsets fit the fields of an im2col map.
bool fits_im2col_map(const Geometry& geometry);

/// The geometry's source, `pixels` positions at a time, each at the coordinate of its lowest tap.
CUtensorMap im2col_map(const TensorRef& tensor, const Geometry& geometry, int pixels);

} // namespace bh::custom
