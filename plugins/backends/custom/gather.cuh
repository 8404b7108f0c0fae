// What the kernels of a forward pass or a data gradient are given, and their tiles.
#pragma once

#include "backends/custom/staging.cuh"
#include "common/channel_parts.hpp"

namespace bh::custom {

/// Kernels take it as a __grid_constant__, so that the table of parts can be indexed where it lies.
struct Gather {
  struct Part {
    const void* data;
    int packs_per_row;
  };

  Gather(const Geometry& shape, const Operands& operands)
      : geometry(shape), source(operands.first), filter(operands.second),
        result(operands.result.data), bias(operands.tail.bias), relu(operands.tail.relu),
        new_mask(operands.tail.new_mask), addend(operands.tail.addend), gate(operands.tail.gate),
        mean(operands.tail.mean), sums(operands.tail.sums) {
    for (std::size_t i = 0; i < operands.tail.x.size(); ++i) {
      x[i] = {operands.tail.x[i].data, divide_up(operands.tail.x[i].channels, pack_size)};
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
  const std::uint8_t* gate;
  const float* mean;
  double* sums;
  Part x[most_channel_parts]{};
};

/// Consecutive places of one phase, by some channels. Blocks that read the same rows are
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
