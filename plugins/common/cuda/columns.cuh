// Where a thread finds its 8 channels of an activation, which is one tensor or several side by
// side. A thread keeps its channels for a whole kernel, so it looks them up once, as a Column.
#pragma once

#include "common/channel_parts.hpp"
#include "common/cuda/elements.cuh"
#include "common/cuda/kernels.hpp"

#include <climits>

namespace bh::cuda {

/// A pack of an activation: its row, and its index if the activation is one tensor.
struct Coord {
  unsigned row;
  unsigned pack;
};

struct WholeColumns {
  struct Column {
    void* data;

    __device__ std::int64_t at(const Coord& coord) const { return coord.pack; }
  };

  explicit WholeColumns(const Parts& parts) : data(parts[0].data) {}

  __device__ Column locate(int /*column*/) const { return {data}; }

  void* data;
};

struct JoinedColumns {
  struct Column {
    void* data;
    int column;
    int packs_per_row;

    __device__ std::int64_t at(const Coord& coord) const {
      return coord.row * packs_per_row + column;
    }
  };

  explicit JoinedColumns(const Parts& parts) {
    int first = 0;
    for (std::size_t i = 0; i < max_channel_parts; ++i) {
      starts[i] = {nullptr, INT_MAX, 0};
      if (i < parts.size()) {
        starts[i] = {parts[i].data, first, static_cast<int>(padded(parts[i].channels) / pack_size)};
        first += starts[i].packs_per_row;
      }
    }
  }

  /// Unrolled, since an index that is not constant would copy the table to local memory.
  __device__ Column locate(int column) const {
    Column found{};
#pragma unroll
    for (int i = 0; i < max_channel_parts; ++i) {
      if (column >= starts[i].column) {
        found = starts[i];
      }
    }
    found.column = column - found.column;
    return found;
  }

  Column starts[max_channel_parts]; ///< Each with its part's first column in the whole.
};

template <class Body> void with_columns(const Parts& parts, Body body) {
  if (parts.size() == 1) {
    body(WholeColumns(parts));
  } else {
    body(JoinedColumns(parts));
  }
}

template <class T, class Column>
__device__ Pack<T> load_from(const Column& column_ref, const Coord& coord) {
  return load_pack<T>(column_ref.data, column_ref.at(coord));
}

template <class T, class Column>
__device__ Pack<T> load_once_from(const Column& column_ref, const Coord& coord) {
  return load_pack_once<T>(column_ref.data, column_ref.at(coord));
}

} // namespace bh::cuda
