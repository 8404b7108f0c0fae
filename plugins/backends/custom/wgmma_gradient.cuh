// How the weight gradients on Hopper cut a filter: into boxes, each of one tap, `Side` channels
// and the `Side` positions of a step.
#pragma once

#include "backends/custom/wgmma_pipeline.cuh"
#include "backends/custom/wgrad_epilogue.cuh"

namespace bh::custom {

template <int Filters, int Boxes, int Side> struct GradientTile {
  static constexpr int boxes = Boxes;
  static constexpr int side = Side;

  __device__ GradientTile(const Geometry& geometry, int steps_per_split)
      : boxes_per_tap((geometry.source_channels + Side - 1) / Side) {
    const unsigned filter_tiles = (geometry.result_channels + Filters - 1) / Filters;
    column_tiles = gridDim.x / filter_tiles;
    first_filter = static_cast<int>(blockIdx.x % filter_tiles) * Filters;
    first_box = static_cast<int>(blockIdx.x / filter_tiles) * Boxes;
    used_boxes = min(Boxes, geometry.taps() * boxes_per_tap - first_box);
    first_step = static_cast<int>(blockIdx.y) * steps_per_split;
    steps = min(steps_per_split, (geometry.rows + Side - 1) / Side - first_step);
  }

  __device__ int tap(int box) const { return (first_box + box) / boxes_per_tap; }
  __device__ int channel(int box) const { return (first_box + box) % boxes_per_tap * Side; }

  /// The element of a filter that the tile's `index`-th stands for, or -1.
  __device__ int element(const Geometry& geometry, int index) const {
    const int box = index / Side;
    const int own = channel(box) + index % Side;
    return box < used_boxes && own < geometry.source_channels
               ? tap(box) * geometry.source_channels + own
               : -1;
  }

  int boxes_per_tap;
  unsigned column_tiles;
  int first_filter;
  int first_box;
  int used_boxes; ///< The others are not loaded, and their sums are dropped.
  int first_step;
  int steps;
};

/// Loads a tile's boxes of x.
template <class Tile> class PixelLoader {
public:
  __device__ PixelLoader(const Geometry& geometry, const Tile& tile)
      : geometry_(geometry), used_(tile.used_boxes) {
#pragma unroll
    for (int i = 0; i < Tile::boxes; ++i) {
      channels_[i] = tile.channel(i);
      shifts_[i] = {tile.tap(i) % geometry.w.kernel * geometry.w.offset_step,
                    tile.tap(i) / geometry.w.kernel * geometry.h.offset_step};
    }
  }

  __device__ void load(unsigned to, const CUtensorMap& map, int row, const Barrier& barrier) const {
    const int4 at = first_pixel(geometry_, row, 0);
#pragma unroll
    for (int i = 0; i < Tile::boxes; ++i) {
      if (i < used_) {
        tma_load_im2col(to + i * Tile::side * line_bytes, map, {channels_[i], at.y, at.z, at.w},
                        shifts_[i], barrier);
      }
    }
  }

private:
  const Geometry& geometry_;
  int used_;
  int channels_[Tile::boxes];
  int2 shifts_[Tile::boxes];
};

template <class Shape> LaunchConfig grid_of(const WeightsPlan& plan) {
  return {dim3(plan.tiling.tiles(), plan.tiling.splits), Shape::threads, plan.shared_bytes};
}

} // namespace bh::custom
