// TMA's descriptions of tensors of 16-bit elements. Every box is 64 elements wide, and lands in
// shared memory as lines of 128 bytes with the swizzle that wgmma reads.
#pragma once

#include "custom/geometry.hpp"

#include <cuda.h>

#include <array>

namespace bh::custom {

inline constexpr int line_elements = 64;

/// A dense tensor of three dimensions, innermost first, read in boxes of 64 x 1 x `lines`.
CUtensorMap box_map(const void* data, const std::array<int, 3>& extents, int lines);

/// Whether the window's strides and offsets fit the fields of a pixel map.
bool fits_pixel_map(const Geometry& geometry);

/// The geometry's source, read `pixels` places at a time. A place's coordinate is that of its
/// lowest tap.
CUtensorMap pixel_map(const void* data, const Geometry& geometry, int pixels);

} // namespace bh::custom
