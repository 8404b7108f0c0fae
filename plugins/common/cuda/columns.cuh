// Where a thread finds its 8 channels of an activation, which is one tensor or several side by
// side. A thread keeps its channels for a whole sweep, so it looks them up once, as a strand.
#pragma once

#include "common/channel_parts.hpp"
#include "common/cuda/elements.cuh"
#include "common/cuda/kernels.hpp"

#include <climits>

namespace bh::cuda {

/// A pack of an activation: its row, and its index if the activation is one tensor.
struct Spot {
  std::int64_t row;
  std::int64_t pack;
};

struct WholeColumns {
  struct Strand {
    void* data;

    __device__ std::int64_t at(const Spot& spot) const { return spot.pack; }
  };

  explicit WholeColumns(const Parts& parts) : data(parts[0].data) {}

  __device__ Strand strand(int /*column*/) const { return {data}; }

  void* data;
};

struct JoinedColumns {
  struct Strand {
    void* data;
    int column;
    int packs_per_row;

    __device__ std::int64_t at(const Spot& spot) const { return spot.row * packs_per_row + column; }
  };

  explicit JoinedColumns(const Parts& parts) {
    int first = 0;
    for (std::size_t i = 0; i < most_channel_parts; ++i) {
      starts[i] = {nullptr, INT_MAX, 0};
      if (i < parts.size()) {
        starts[i] = {parts[i].data, first, static_cast<int>(padded(parts[i].channels) / pack_size)};
        first += starts[i].packs_per_row;
      }
    }
  }

  /// Unrolled, since an index that is not constant would copy the table to local memory.
  __device__ Strand strand(int column) const {
    Strand found{};
#pragma unroll
    for (int i = 0; i < most_channel_parts; ++i) {
      if (column >= starts[i].column) {
        found = starts[i];
      }
    }
    found.column = column - found.column;
    return found;
  }

  Strand starts[most_channel_parts]; ///< Each with its part's first column in the whole.
};

template <class Body> void with_columns(const Parts& parts, Body body) {
  if (parts.size() == 1) {
    body(WholeColumns(parts));
  } else {
    body(JoinedColumns(parts));
  }
}

template <class T, class Strand>
__device__ Pack<T> load_from(const Strand& strand, const Spot& spot) {
  return load_pack<T>(strand.data, strand.at(spot));
}

template <class T, class Strand>
__device__ Pack<T> load_once_from(const Strand& strand, const Spot& spot) {
  return load_pack_once<T>(strand.data, strand.at(spot));
}

} // namespace bh::cuda
