// Split-K within a cluster, for layers that have too few tiles to fill the GPU. The blocks along y
// share one tile's sum. Each warp's rows are finished by one of them, in turn, to whose shared
// memory the others send their partial sums.
#pragma once

#include "backends/custom/wgmma_pipeline.cuh"

namespace bh::custom {

/// For one warp that multiplies, or its writer.
template <class Shape> class ClusterSums {
  static constexpr int warp_bytes = Shape::with_epilogue(0).partial_sum_bytes();
  static constexpr int quad_pitch = 32 * sizeof(float4);
  static constexpr int quads = warp_bytes / quad_pitch; ///< For each thread.

public:
  using Sums = float[Shape::m_tiles][Shape::columns / 2];

  __device__ ClusterSums(const GatherWork& work, int warp)
      : others_(work.splits.value() - 1), owner_(work.splits.divide(warp).rest),
        arrived_{shared_address(Ring<Shape>::memory()) + work.spare_offset + warp * Barrier::bytes},
        inbox_(shared_address(Ring<Shape>::memory()) + work.spare_offset + inbox_barrier_bytes +
               work.splits.divide(warp).quotient * others_ * warp_bytes +
               threadIdx.x % 32 * sizeof(float4)) {}

  /// By all threads of the cluster, since nothing may be sent to a block that has not started.
  __device__ static void init(const GatherWork& work) {
    if (work.splits.value() == 1) {
      return;
    }
    if (threadIdx.x < Shape::consumers && threadIdx.x % 32 == 0) {
      const ClusterSums warp(work, static_cast<int>(threadIdx.x / 32));
      warp.arrived_.init(1);
      warp.arrived_.arrive_expect_tx(warp.is_owner() ? warp.others_ * warp_bytes : 0);
    }
    cluster_barrier();
  }

  __device__ bool is_owner() const { return owner_ == static_cast<int>(blockIdx.y); }

  /// Leaves the owner with the whole sums, added in a fixed order.
  __device__ void reduce(Sums& sums) const {
    if (!is_owner()) {
      send(sums);
    } else if (others_ > 0) {
      receive(sums);
    }
  }

private:
  __device__ static float* quad(Sums& sums, int i) {
    return &sums[i / (Shape::columns / 8)][i % (Shape::columns / 8) * 4];
  }

  __device__ void send(Sums& sums) const {
    const int rank = static_cast<int>(blockIdx.y);
    const unsigned to = in_block(inbox_ + (rank > owner_ ? rank - 1 : rank) * warp_bytes, owner_);
    const Barrier arrived{in_block(arrived_.address, owner_)};
#pragma unroll
    for (int i = 0; i < quads; ++i) {
      store_async(to + i * quad_pitch, quad(sums, i), arrived);
    }
  }

  __device__ void receive(Sums& sums) const {
    arrived_.wait_for_cluster();
#pragma unroll 1
    for (int other = 0; other < others_; ++other) {
#pragma unroll
      for (int i = 0; i < quads; ++i) {
        const float4 part = load_shared_quad(inbox_ + other * warp_bytes + i * quad_pitch);
        float* own = quad(sums, i);
        own[0] += part.x;
        own[1] += part.y;
        own[2] += part.z;
        own[3] += part.w;
      }
    }
  }

  int others_;
  int owner_;
  Barrier arrived_;
  unsigned inbox_; // This thread's first sums in it.
};

} // namespace bh::custom
