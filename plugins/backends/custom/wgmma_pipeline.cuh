// The ring of stages between one thread that issues TMA loads and the warpgroups that multiply.
// A step takes A's Rows lines of 128 bytes and B's Columns: 64 terms of the sum, or 32 in tf32.
// The blocks that share a multiprocessor hide each other's epilogues.
#pragma once

#include "backends/custom/hopper_ops.cuh"
#include "backends/custom/staging.cuh"
#include "backends/custom/wgmma_plans.hpp"

namespace bh::custom {

template <class T> inline constexpr int line_elements = line_bytes / sizeof(T);
inline constexpr int box_bytes = 64 * line_bytes; ///< 64 lines.

struct TensorMaps {
  CUtensorMap a;
  CUtensorMap b;
};

/// `BlocksPerSm` blocks fit one multiprocessor's registers. A block's warps are those that
/// multiply, the one that loads and, with `Writers`, one more for each of the first, which runs its
/// epilogue.
template <int Rows, int Columns, int BlocksPerSm, bool Writers = false> struct WgmmaShape {
  static constexpr int rows = Rows;
  static constexpr int columns = Columns;
  static constexpr int blocks_per_sm = BlocksPerSm;
  static constexpr bool has_writers = Writers;
  static constexpr int groups = Rows == 256 ? 2 : Rows / 64;
  static constexpr int m_tiles = Rows / 64 / groups; ///< Of 64 rows, for each warpgroup.
  static constexpr int consumers = groups * 128;
  static constexpr int threads = (Writers ? 2 : 1) * consumers + 32;
  static constexpr int stage_bytes = (Rows + Columns) * line_bytes;

  static constexpr TileShape with_epilogue(int bytes) {
    return {Rows, Columns, BlocksPerSm, bytes, Writers, consumers / 32};
  }
};

/// wgmma's descriptor for the `part`-th quarter of an operand's terms.
template <bool MnMajor> __device__ std::uint64_t smem_descriptor(unsigned address, int part) {
  constexpr unsigned high = swizzle_bytes >> 4 | 1U << 30;
  constexpr unsigned low = (MnMajor ? box_bytes : 16) >> 4 << 16;
  return std::uint64_t{high} << 32 |
         (address >> 4) + (low + part * ((MnMajor ? 16 * line_bytes : 32) >> 4));
}

/// An im2col map's coordinates for the positions from `row` on.
__device__ inline int4 first_pixel(const Geometry& geometry, int row, int channel) {
  const Pixel at = geometry.position(row);
  return {channel, at.w * geometry.w.stride + geometry.w.lowest,
          at.h * geometry.h.stride + geometry.h.lowest, at.n};
}

/// One thread's instructions for a step take about as long as a small tile's products, so all that
/// changes from step to step is kept as addresses that only need adding to.
template <class Shape> class Ring {
public:
  /// All threads make one. It ends with a barrier, and waits for earlier kernels.
  __device__ Ring(const TensorMaps& maps, const RingLayout& layout)
      : layout_(layout), warp_(warp_uniform(threadIdx.x / 32)),
        start_(warp_uniform(shared_address(memory()))), b_(start_ + layout.a_bytes),
        full_(start_ - barrier_bytes), left_in_span_(layout.span) {
    if (warp_ == producer && elect_one()) {
      prefetch_map(maps.a);
      prefetch_map(maps.b);
      for (int stage = 0; stage < layout.stages; ++stage) {
        Barrier{full_ + stage * Barrier::bytes}.init(1);
        Barrier{empty().address + stage * Barrier::bytes}.init(Shape::consumers / 32);
      }
      fence_async_proxy();
    }
    __syncthreads();
    cuda::wait_for_prior_grids();
  }

  __device__ bool consumes() const { return warp_ < producer; }
  __device__ bool writes() const { return warp_ > producer; }

  /// Whether the next step is one that loads A.
  __device__ bool starts_span() const { return left_in_span_ == layout_.span; }

  /// Calls load(a, b, barrier), which must load `bytes`, once the next stage is free.
  template <class Load> __device__ void produce(int bytes, Load load) {
    empty().wait(parity_ ^ 1);
    Barrier{full_}.arrive_expect_tx(bytes);
    load(start_ + a_, b_, Barrier{full_});
    advance();
  }

  /// Calls multiply(a, b) with the shared addresses of this warpgroup's operands, for each step;
  /// it must start with warpgroup_arrive. The swizzle follows the address, so A may start on any
  /// line. It waits for each step's products: another warpgroup, or block, fills the gap. Beside
  /// writers there are fewer of those, so it waits only once it has started the next step.
  /// beside(a) runs while the products do.
  __device__ void consume(int steps, auto multiply, auto beside) {
    const unsigned own = start_ + layout_.first_shift + warp_ / 4 * Shape::m_tiles * box_bytes;
    Barrier before{};
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
      Barrier{full_}.wait(parity_);
      multiply(own + a_, b_);
      warpgroup_commit();
      beside(own + a_);
      const Barrier done = empty();
      advance();
      warpgroup_wait<Shape::has_writers ? 1 : 0>();
      if ((!Shape::has_writers || step > 0) && elect_one()) {
        (Shape::has_writers ? before : done).arrive();
      }
      before = done;
    }
    if constexpr (Shape::has_writers) {
      warpgroup_wait();
      if (steps > 0 && elect_one()) {
        before.arrive();
      }
    }
  }

  __device__ void consume(int steps, auto multiply) {
    consume(steps, multiply, [](unsigned) {});
  }

  /// Puts the sums where the ring was, once every warp has done with that.
  __device__ void stage(float (&sums)[Shape::m_tiles][Shape::columns / 2]) const {
    named_barrier<Shape::consumers>();
#pragma unroll
    for (int m_tile = 0; m_tile < Shape::m_tiles; ++m_tile) {
      fence_accumulators(sums[m_tile]);
#pragma unroll
      for (int i = 0; i < Shape::columns / 8; ++i) {
        staged().put_fragment(first_row() + m_tile * 64, i * 8, &sums[m_tile][i * 4]);
      }
    }
  }

  __device__ StagingTile<Shape::columns> staged() const {
    return StagingTile<Shape::columns>(memory());
  }

  __device__ static char* memory() {
    char* start = dynamic_shared() + barrier_bytes;
    return start + (0 - shared_address(start)) % swizzle_bytes;
  }

  /// The first of a warp's 16 rows in its first 64-row tile.
  __device__ static int first_row(unsigned warp = threadIdx.x / 32) {
    return static_cast<int>(warp / 4 * Shape::m_tiles * 64 + warp % 4 * 16);
  }

private:
  static constexpr unsigned producer = Shape::consumers / 32;

  __device__ Barrier empty() const { return {full_ + barrier_bytes / 2}; }

  __device__ void advance() {
    full_ += Barrier::bytes;
    b_ += Shape::columns * line_bytes;
    if (b_ == start_ + layout_.bytes) {
      full_ = start_ - barrier_bytes;
      b_ = start_ + layout_.a_bytes;
      parity_ ^= 1;
    }
    if (--left_in_span_ > 0) {
      a_ += layout_.shift_step;
    } else {
      left_in_span_ = layout_.span;
      a_ += layout_.to_next_slot;
      a_ = a_ == layout_.a_bytes ? 0 : a_;
    }
  }

  const RingLayout& layout_;
  unsigned warp_;
  unsigned start_;
  int a_ = 0; // From the start.
  unsigned b_;
  unsigned full_;
  unsigned parity_ = 0;
  int left_in_span_;
};

} // namespace bh::custom
