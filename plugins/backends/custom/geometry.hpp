// A convolution seen as a gather. Each result pixel sums, over some taps, a source pixel's channels
// times the filter. Forward, the source is x. For the data gradient it is dy, and a stride of s
// splits each axis of dx into s phases, each a gather of stride 1 over its own taps, so that no
// product with an inserted zero is made. The weight gradient uses the forward geometry.
#pragma once

#include "common/divisor.hpp"
#include "common/window.hpp"

#include <cuda_runtime_api.h>

namespace bh::custom {

/// The taps of one phase. The i-th is the filter's first + i * tap_step, and reads the source at
/// position * stride + offset + i * offset_step.
struct Taps {
  int first;
  int count;
  int offset;
};

struct Axis {
  int source; ///< The extent of the tensor that is gathered.
  int result;
  Divisor positions; ///< Results in each phase. The last ones may lie beyond `result`.
  int stride;
  int phases;
  int kernel;
  int pad;
  int tap_step;
  int offset_step; ///< Negative for the data gradient.
  int lowest;      ///< The least offset of any tap.
  int highest;

  constexpr Taps taps(int phase) const {
    if (offset_step > 0) {
      return {0, kernel, -pad};
    }
    if (phases == 1) {
      return {0, kernel, pad};
    }
    const int dilation = -offset_step * phases / tap_step;
    for (int tap = 0; tap < tap_step && tap < kernel; ++tap) {
      if (const int distance = phase + pad - tap * dilation; distance % phases == 0) {
        return {tap, (kernel - tap + tap_step - 1) / tap_step, distance / phases};
      }
    }
    return {0, 0, 0};
  }

  constexpr bool holds(int position) const {
    return static_cast<unsigned>(position) < static_cast<unsigned>(source);
  }
};

/// A result pixel's position within its phase.
struct Pixel {
  int n;
  int h;
  int w;
};

struct Geometry {
  Axis h;
  Axis w;
  int samples;
  int source_channels; ///< Padded, like the next.
  int result_channels;
  int rows; ///< Positions in each phase.
  /// Each position is the pixel of its own number.
  bool dense = phases() == 1 && w.positions.value() == w.result;

  constexpr int phases() const { return h.phases * w.phases; }
  constexpr int taps() const { return h.kernel * w.kernel; }

  constexpr Pixel position(int row) const {
    const auto [lines, column] = w.positions.divide(row);
    const auto [sample, line] = h.positions.divide(lines);
    return {sample, line, column};
  }

  /// The result's pixel for a row of a phase, or -1 if there is none.
  constexpr int pixel(int row, int phase_h, int phase_w) const {
    if (dense || row >= rows) {
      return row < rows ? row : -1;
    }
    const Pixel at = position(row);
    const int line = at.h * h.phases + phase_h;
    const int column = at.w * w.phases + phase_w;
    return line < h.result && column < w.result ? (at.n * h.result + line) * w.result + column : -1;
  }

  /// Where a source pixel's channels start, in elements.
  constexpr std::int64_t source_index(int n, int line, int column) const {
    return std::int64_t{(n * h.source + line) * w.source + column} * source_channels;
  }
};

/// Throws Unsupported where a count of pixels, or of one filter's elements, passes 2^30.
Geometry geometry_of(const Window& window, Pass pass);

/// For a stride of 1 along w. Pads each line with positions that have no result, so that every tap
/// finds its source among the pixels that the lowest tap reads, a few positions further on.
Geometry with_shared_lines(Geometry geometry);

} // namespace bh::custom
