// How the kernels for groups divide an image. A warp takes tiles of 8 columns and a few lines, one
// after another, and copies the source pixels under each to shared memory of its own. All warps of
// a block have the same channels, and keep them for the whole kernel.
#pragma once

#include "backends/custom/engines.hpp"

namespace bh::custom {

inline constexpr int tile_columns = 8;
inline constexpr int tile_warps = 4;
inline constexpr int tile_threads = 32 * tile_warps;

/// Fewer where a stride of 2 would double the source's lines.
constexpr int tile_lines(int stride) { return stride == 2 ? 4 : 8; }

/// Along one axis, a result reads the source at (result * stride + tap * dilation - pad) / spread,
/// where that divides. The data gradient has the layer's stride as its spread, and flipped taps.
struct TileAxis {
  int source;
  int result;
  int kernel;
  int dilation;
  int pad;
  int stride;
  int spread;
  int size;      ///< Of a tile.
  int origin;    ///< The first tile's first result: 0 or -1, so that its first tap divides.
  Divisor tiles; ///< Their number.

  /// The source pixels under a tile.
  constexpr int span() const {
    return ((size - 1) * stride + (kernel - 1) * dilation) / spread + 1;
  }
  constexpr int first_source(int first_result) const {
    return (first_result * stride - pad) / spread;
  }
};

struct WarpTiles {
  /// Whether the strides are at most 2, and the window is small enough to be worth a look.
  static bool suit(const Task& task);
  explicit WarpTiles(const Task& task);

  /// A tile's first result.
  constexpr Pixel corner(int index) const {
    const auto [lines, across] = w.tiles.divide(index);
    const auto [sample, down] = h.tiles.divide(lines);
    return {sample, h.origin + down * h.size, w.origin + across * w.size};
  }

  /// Ways to share the tiles out, best guess first, where `resident_blocks` fit on the GPU at once.
  std::vector<WarpTiles> shared_out(int sets, int resident_blocks) const;

  TileAxis h;
  TileAxis w;
  int count;
  int channel_sets = 1; ///< Blocks that differ only in these are neighbours.
  int bands = 1;        ///< Blocks for each set.
};

/// The channels of a convolution's groups, without padding.
struct Groups {
  struct Range {
    int first;
    int end;
  };

  explicit Groups(const Task& task);

  /// The source channels that some results read, from the start of a pack on.
  constexpr Range sources_of(int first_result, int results) const {
    const int last = std::min((first_result + results - 1) / result_width, count - 1);
    return {first_result / result_width * source_width / 8 * 8, (last + 1) * source_width};
  }

  /// The longest such range, where the results are taken that many at a time.
  int most_sources(int results) const;

  int count;
  int inputs; ///< Of x, in each group.
  int outputs;
  int source_width; ///< Those two, as the pass sees them.
  int result_width;
};

} // namespace bh::custom
