// The epilogue of a weight gradient. A block that has a whole sum stores it. With split-K, blocks
// leave fp32 partial sums, which a second kernel adds in a fixed order, to be deterministic.
#pragma once

#include "backends/custom/staging.cuh"
#include "common/cuda/row_sums.cuh"

namespace bh::custom {

template <class T> struct alignas(4 * sizeof(T)) Vec4 {
  T at[4];
};

template <class T>
__device__ void store_gradient_as(const cuda::Destination& to, std::int64_t index,
                                  const float4& value) {
  auto* place = reinterpret_cast<Vec4<T>*>(static_cast<T*>(to.data) + index);
  const float terms[4]{value.x, value.y, value.z, value.w};
  Vec4<T> vec4 = to.add ? *place : Vec4<T>{};
  bool finite = true;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    vec4.at[i] = static_cast<T>(terms[i] + static_cast<float>(vec4.at[i]));
    finite &= isfinite(static_cast<float>(vec4.at[i]));
  }
  *place = vec4;
  if (!finite && to.overflow != nullptr) {
    *to.overflow = 1;
  }
}

/// Writes four elements of a gradient.
__device__ inline void store_gradient(const cuda::Destination& to, std::int64_t index,
                                      const float4& value) {
  if (to.dtype == BH_F32) {
    store_gradient_as<float>(to, index, value);
  } else if (to.dtype == BH_F16) {
    store_gradient_as<__half>(to, index, value);
  } else {
    store_gradient_as<__nv_bfloat16>(to, index, value);
  }
}

/// The arguments of a weight gradient. Each split's partial sums are the filter's, then the bias's.
struct WgradArgs {
  WgradArgs(const Task& task, const Operands& operands, bool in_parts)
      : geometry(task.geometry), dy(operands.first), x(operands.second), dfilter(operands.result),
        dbias(operands.epilogue.dbias),
        partials(in_parts ? static_cast<float*>(operands.workspace) : nullptr),
        split_elements(task.gradient_elements()),
        filter_elements(split_elements - geometry.result_channels) {}

  __device__ void put(unsigned split, std::int64_t index, const float4& value) const {
    if (partials != nullptr) {
      *reinterpret_cast<float4*>(partials + split * split_elements + index) = value;
    } else {
      store_gradient(dfilter, index, value);
    }
  }

  __device__ void put_bias(unsigned split, int channel, float value) const {
    if (partials != nullptr) {
      partials[split * split_elements + filter_elements + channel] = value;
    } else {
      cuda::store_gradient(dbias, channel, value);
    }
  }

  Geometry geometry;
  const void* dy;
  const void* x;
  cuda::Destination dfilter;
  cuda::Destination dbias; ///< Its data is null if there is no bias.
  float* partials;
  std::int64_t split_elements;
  std::int64_t filter_elements;
};

/// Does nothing without split-K. With groups, each tap's partial sums are `inputs` without padding.
void add_partials(const WgradArgs& gradient, int splits, const Stream& stream,
                  int inputs = pack_size);

/// Writes a staged tile whose rows are filters, after a barrier. `element_of` gives the element of
/// a filter that a column of the tile stands for, or -1. The split is blockIdx.y.
template <int Rows, int Threads, int Columns, class ElementOf>
__device__ void write_gradient(const WgradArgs& args, const StagingTile<Columns>& stage,
                               int first_filter, ElementOf element_of) {
  constexpr int lanes = 16;
  const std::int64_t length = args.geometry.taps() * args.geometry.source_channels;
  const int rows = min(Rows, args.geometry.result_channels - first_filter);
  cuda::launch_dependent_grids();
  named_barrier<Threads>();
#pragma unroll 1
  for (int column = static_cast<int>(threadIdx.x % lanes) * 4; column < Columns;
       column += lanes * 4) {
    const int element = element_of(column);
    for (int row = static_cast<int>(threadIdx.x / lanes); element >= 0 && row < rows;
         row += Threads / lanes) {
      args.put(blockIdx.y, (first_filter + row) * length + element, stage.vec4(row, column));
    }
  }
}

} // namespace bh::custom
