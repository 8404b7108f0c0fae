// How the weights' passes on Hopper cut a filter: into squares, each of one tap, `Side` channels
// and the `Side` places of a step.
#pragma once

#include "backends/custom/gradient.cuh"
#include "backends/custom/wgmma_pipeline.cuh"

namespace bh::custom {

template <int Filters, int Squares, int Side> struct GradientTile {
  static constexpr int squares = Squares;
  static constexpr int side = Side;

  __device__ GradientTile(const Geometry& geometry, int steps_per_split)
      : squares_per_tap((geometry.source_channels + Side - 1) / Side) {
    const unsigned filter_tiles = (geometry.result_channels + Filters - 1) / Filters;
    first_filter = static_cast<int>(blockIdx.x % filter_tiles) * Filters;
    first_square = static_cast<int>(blockIdx.x / filter_tiles) * Squares;
    used_squares = min(Squares, geometry.taps() * squares_per_tap - first_square);
    first_step = static_cast<int>(blockIdx.y) * steps_per_split;
    steps = min(steps_per_split, (geometry.rows + Side - 1) / Side - first_step);
  }

  __device__ int tap(int square) const { return (first_square + square) / squares_per_tap; }
  __device__ int channel(int square) const {
    return (first_square + square) % squares_per_tap * Side;
  }

  /// The element of a filter that the tile's `index`-th stands for, or -1.
  __device__ int element(const Geometry& geometry, int index) const {
    const int square = index / Side;
    const int own = channel(square) + index % Side;
    return square < used_squares && own < geometry.source_channels
               ? tap(square) * geometry.source_channels + own
               : -1;
  }

  int squares_per_tap;
  int first_filter;
  int first_square;
  int used_squares; ///< The others are not loaded, and their sums are dropped.
  int first_step;
  int steps;
};

/// Loads a tile's squares of x.
template <class Tile> class PixelLoader {
public:
  __device__ PixelLoader(const Geometry& geometry, const Tile& tile)
      : geometry_(geometry), used_(tile.used_squares) {
#pragma unroll
    for (int i = 0; i < Tile::squares; ++i) {
      channels_[i] = tile.channel(i);
      shifts_[i] = {tile.tap(i) % geometry.w.kernel * geometry.w.offset_step,
                    tile.tap(i) / geometry.w.kernel * geometry.h.offset_step};
    }
  }

  __device__ void load(unsigned to, const CUtensorMap& map, int row, const Barrier& barrier) const {
    const int4 at = first_pixel(geometry_, row, 0);
#pragma unroll
    for (int i = 0; i < Tile::squares; ++i) {
      if (i < used_) {
        load_pixels(to + i * Tile::side * line_bytes, map, {channels_[i], at.y, at.z, at.w},
                    shifts_[i], barrier);
      }
    }
  }

private:
  const Geometry& geometry_;
  int used_;
  int channels_[Tile::squares];
  int2 shifts_[Tile::squares];
};

template <class Shape> Grid grid_of(const WeightsPlan& plan) {
  return {dim3(plan.tiling.tiles(), plan.tiling.splits), Shape::threads, plan.shared_bytes};
}

} // namespace bh::custom
