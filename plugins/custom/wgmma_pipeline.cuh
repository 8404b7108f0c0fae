// The ring of stages between one thread that issues TMA loads and the warpgroups that multiply.
// A stage holds A's Rows lines of 128 bytes, then B's Columns: 64 terms of the sum, or 32 in tf32.
// One block makes one tile; the blocks that share a multiprocessor hide each other's starts and
// tails.
#pragma once

#include "custom/hopper_ops.cuh"
#include "custom/staging.cuh"
#include "custom/tensor_maps.hpp"

namespace bh::custom {

template <class T> inline constexpr int line_elements = line_bytes / sizeof(T);
inline constexpr int square_bytes = 64 * line_bytes; ///< 64 lines.
inline constexpr int most_stages = 8;
inline constexpr int swizzle_bytes = 1024; ///< The swizzle's period, to which stages are aligned.

struct Maps {
  CUtensorMap a;
  CUtensorMap b;
};

/// `Resident` blocks fit one multiprocessor's registers.
template <int Rows, int Columns, int Resident> struct WgmmaShape {
  static constexpr int rows = Rows;
  static constexpr int columns = Columns;
  static constexpr int resident = Resident;
  static constexpr int groups = Rows > 64 ? 2 : 1;
  static constexpr int slabs = Rows / 64 / groups; ///< Of 64 rows, for each warpgroup.
  static constexpr int consumers = groups * 128;
  static constexpr int threads = consumers + 32;
  static constexpr int stage_bytes = (Rows + Columns) * line_bytes;
};

/// wgmma's descriptor for the `part`-th quarter of an operand's terms.
template <bool Across> __device__ std::uint64_t describe_operand(unsigned address, int part) {
  constexpr std::uint64_t fields = std::uint64_t{(Across ? square_bytes : 16) >> 4} << 16 |
                                   std::uint64_t{swizzle_bytes >> 4} << 32 | std::uint64_t{1} << 62;
  return fields | ((address & 0x3FFFF) >> 4) + part * ((Across ? 16 * line_bytes : 32) >> 4);
}

/// A pixel map's coordinates for the places from `row` on.
__device__ inline int4 first_pixel(const Geometry& geometry, int row, int channel) {
  const Place at = geometry.place(row);
  return {channel, at.w * geometry.w.stride + geometry.w.lowest,
          at.h * geometry.h.stride + geometry.h.lowest, at.n};
}

template <class Shape> class Ring {
public:
  struct Barriers {
    Barrier full[most_stages];
    Barrier empty[most_stages];
  };

  /// All threads make one. It ends with a barrier.
  __device__ Ring(Barriers& barriers, const Maps& maps, int stages)
      : barriers_(barriers), stages_(stages) {
    char* memory = dynamic_shared();
    memory_ = memory + (0 - shared_address(memory)) % swizzle_bytes;
    if (threadIdx.x == Shape::consumers) {
      prefetch_map(maps.a);
      prefetch_map(maps.b);
      for (int stage = 0; stage < stages; ++stage) {
        barriers.full[stage].init(1);
        barriers.empty[stage].init(Shape::consumers / 32);
      }
      publish_shared();
    }
    __syncthreads();
  }

  /// Calls load(a, b, barrier), which must load `bytes`, once the next stage is free.
  template <class Load> __device__ void produce(int bytes, Load load) {
    barriers_.empty[stage_].wait(parity_ ^ 1);
    barriers_.full[stage_].arrive_expecting(bytes);
    char* a = memory_ + stage_ * Shape::stage_bytes;
    load(a, a + Shape::rows * line_bytes, barriers_.full[stage_]);
    advance();
  }

  /// Calls multiply(a, b) with the shared addresses of this warpgroup's operands, for each step;
  /// it must start with begin_multiplies.
  /// It waits for each step's products: another warpgroup, or block, fills the gap.
  template <class Multiply> __device__ void consume(int steps, Multiply multiply) {
    const unsigned group = __shfl_sync(~0U, threadIdx.x / 128, 0);
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
      const unsigned a = shared_address(memory_) + stage_ * Shape::stage_bytes;
      barriers_.full[stage_].wait(parity_);

      multiply(a + group * Shape::slabs * square_bytes, a + Shape::rows * line_bytes);
      finish_multiplies();
      if (threadIdx.x % 32 == 0) {
        barriers_.empty[stage_].arrive();
      }
      advance();
    }
  }

  /// Puts the sums where the ring was, once every warp has done with that.
  __device__ void stage(float (&sums)[Shape::slabs][Shape::columns / 2]) const {
    meet<Shape::consumers>();
#pragma unroll
    for (int slab = 0; slab < Shape::slabs; ++slab) {
      pin(sums[slab]);
#pragma unroll
      for (int i = 0; i < Shape::columns / 8; ++i) {
        staged().put_fragment(first_row() + slab * 64, i * 8, &sums[slab][i * 4]);
      }
    }
  }

  __device__ Stage<Shape::columns> staged() const { return Stage<Shape::columns>(memory_); }
  __device__ char* memory() const { return memory_; }

  /// Of this warp's 16, in its first slab.
  __device__ static int first_row() {
    return static_cast<int>(threadIdx.x / 128 * Shape::slabs * 64 + threadIdx.x / 32 % 4 * 16);
  }

private:
  __device__ void advance() {
    if (++stage_ == stages_) {
      stage_ = 0;
      parity_ ^= 1;
    }
  }

  Barriers& barriers_;
  char* memory_;
  int stages_;
  int stage_ = 0;
  unsigned parity_ = 0;
};

/// How one engine is launched.
struct WgmmaLaunch {
  Task task;
  Tiling tiling;
  int stages;

  template <class Shape> Grid grid(int tail_bytes) const {
    return {dim3(tiling.tiles(), tiling.splits * task.geometry.phases()), Shape::threads,
            std::max(stages * Shape::stage_bytes, tail_bytes) + swizzle_bytes};
  }

  std::uint64_t partials() const { return tiling.workspace_bytes(task); }
};

using WgmmaRun = void (*)(const WgmmaLaunch&, const Lane&, const Operands&);

/// Offers as many blocks on a multiprocessor as there is work for and, where the sum is not split
/// anyway, one fewer with more stages. Each engine needs `own_bytes` besides its partial sums.
template <class Shape>
void offer_wgmma(const Task& task, const Tiling& whole, WgmmaRun run, std::uint64_t own_bytes,
                 Offers& offers) {
  constexpr int bytes_per_multiprocessor = 228 << 10;
  constexpr int overhead_bytes = 3 << 10;
  // The slower of the tensor cores and of L2's 50 bytes a clock.
  constexpr double clocks =
      std::max(Shape::rows * Shape::columns / 32.0, Shape::stage_bytes / 50.0);
  for (const Tiling& tiling : splittings(task, whole, clocks)) {
    const std::int64_t blocks =
        std::int64_t{tiling.tiles()} * tiling.splits * task.geometry.phases();
    const int most = std::min(Shape::resident, divide_up(blocks, task.multiprocessors));
    const int least = task.pass == Pass::weights ? most : std::max(1, most - 1);
    int last_stages = 0;
    for (int resident = most; resident >= least; --resident) {
      const int room = (bytes_per_multiprocessor / resident - overhead_bytes) / Shape::stage_bytes;
      const WgmmaLaunch plan{task, tiling, std::min({most_stages, tiling.steps, room})};
      if (std::exchange(last_stages, plan.stages) != plan.stages) {
        const std::string name =
            "wgmma " + tiling.name() + ", " + std::to_string(plan.stages) + " stages";
        offers.push_back({{name, own_bytes + plan.partials(), true, std::bind_front(run, plan)},
                          tiling.clocks * (resident == most ? 1 : 1.1)});
      }
    }
  }
}

} // namespace bh::custom
