// What the kernels of a forward pass or a data gradient are given, and their tiles.
#pragma once

#include "backends/custom/staging.cuh"
#include "common/channel_parts.hpp"

namespace bh::custom {

/// Kernels take it as a __grid_constant__, so that the table of parts can be indexed where it lies.
struct GatherArgs {
  struct Part {
    const void* data;
    int packs_per_row;
  };

  GatherArgs(const Geometry& shape, const Operands& operands)
      : geometry(shape), source(operands.first), filter(operands.second),
        result(operands.result.data), bias(operands.epilogue.bias), relu(operands.epilogue.relu),
        new_mask(operands.epilogue.new_mask), addend(operands.epilogue.addend),
        mask(operands.epilogue.mask), mean(operands.epilogue.mean), sums(operands.epilogue.sums),
        affine(operands.epilogue.affine), gelu_input(operands.epilogue.gelu_input) {
    for (std::size_t i = 0; i < operands.epilogue.x.size(); ++i) {
      x[i] = {operands.epilogue.x[i].data, divide_up(operands.epilogue.x[i].channels, pack_size)};
    }
  }

  Geometry geometry;
  const void* source;
  const void* filter;
  void* result;
  const void* bias;
  bool relu;
  std::uint8_t* new_mask;
  const void* addend;
  const std::uint8_t* mask;
  const float* mean;
  double* sums;
  cuda::Affine affine;
  void* gelu_input;
  Gating gelu = Gating::none; ///< Only wgmma's kernels apply it.
  Part x[max_channel_parts]{};
};

/// Consecutive positions of one phase, by some channels. Blocks that read the same rows are
/// neighbours, so that all but the first find them in L2.
struct GatherTile {
  /// Where each block makes one tile, of the phase blockIdx.y.
  __device__ static GatherTile of_block(const Geometry& geometry, int rows, int columns) {
    const unsigned column_tiles = (geometry.result_channels + columns - 1) / columns;
    const int down = static_cast<int>(blockIdx.y) / geometry.w.phases;
    const int across = static_cast<int>(blockIdx.y) % geometry.w.phases;
    return {static_cast<int>(blockIdx.x / column_tiles) * rows,
            static_cast<int>(blockIdx.x % column_tiles) * columns,
            down,
            across,
            geometry.h.taps(down),
            geometry.w.taps(across)};
  }

  int first_row;
  int first_channel;
  int phase_h;
  int phase_w;
  Taps h;
  Taps w;
};

} // namespace bh::custom
