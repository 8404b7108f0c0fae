// TMA's descriptions of tensors. Every box is 128 bytes wide, and lands in shared memory as lines
// with the swizzle that wgmma reads. fp32 is rounded to tf32 on the way.
#pragma once

#include "backends/custom/geometry.hpp"

#include <cuda.h>

#include <array>

namespace bh::custom {

inline constexpr int line_bytes = 128;

struct Elements {
  const void* data;
  bh_dtype dtype;
};

/// A dense tensor of three dimensions, innermost first, read in boxes of `lines` along the last.
CUtensorMap box_map(const Elements& tensor, const std::array<int, 3>& extents, int lines);

/// Whether the window's strides and offsets fit the fields of a pixel map.
bool fits_pixel_map(const Geometry& geometry);

/// The geometry's source, read `pixels` places at a time. A place's coordinate is that of its
/// lowest tap.
CUtensorMap pixel_map(const Elements& tensor, const Geometry& geometry, int pixels);

} // namespace bh::custom
