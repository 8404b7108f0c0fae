// The warps of a forward pass or a data gradient on Hopper: one loads tiles into the ring, and the
// others multiply them and run the epilogue.
#pragma once

#include "backends/custom/cluster_sums.cuh"
#include "backends/custom/epilogue.cuh"
#include "backends/custom/warp_staging.cuh"
#include "backends/custom/wgmma_pipeline.cuh"

#include <utility>

namespace bh::custom {

/// The data gradient reads the filter MN-major. wgmma cannot do that in tf32, which gets a
/// transposed copy instead.
template <class T, Pass P> constexpr bool filter_mn_major = P == Pass::data && sizeof(T) == 2;
template <class T, Pass P> constexpr bool filter_copied = P == Pass::data && sizeof(T) == 4;

/// The tiles of this block, by their index down the column.
template <class Shape> struct TileScheduler {
  const Geometry& geometry;
  const GatherWork& work;

  __device__ int first() const {
    return work.column_tiles.divide(static_cast<int>(blockIdx.x)).quotient;
  }
  __device__ bool holds(int index) const {
    return index < work.row_tiles.value() * geometry.phases();
  }
  __device__ int first_channel() const {
    return work.column_tiles.divide(static_cast<int>(blockIdx.x)).rest * Shape::columns;
  }

  /// The source channels that it sums over, from x to before y.
  __device__ int2 terms() const {
    const int first = Shape::has_writers ? static_cast<int>(blockIdx.y) * work.block_channels : 0;
    return {first, min(first + work.block_channels, geometry.source_channels)};
  }

  __device__ GatherTile tile(int index) const {
    const auto [phase, turn] = work.row_tiles.divide(index);
    const int row_tile = work.reversed ? work.row_tiles.value() - 1 - turn : turn;
    const auto [down, across] = work.phases_across.divide(phase);
    return {row_tile * Shape::rows, first_channel(), down, across, work.h[down], work.w[across]};
  }
};

template <class T, class Shape, Pass P>
__device__ void load_filter(unsigned to, const CUtensorMap& map, int term, int tap,
                            int first_channel, const Barrier& barrier) {
  if constexpr (!filter_mn_major<T, P>) {
    tma_load_tiled(to, map, {term, tap, first_channel}, barrier);
  } else {
#pragma unroll
    for (int box = 0; box < Shape::columns / 64; ++box) {
      tma_load_tiled(to + box * box_bytes, map, {first_channel + box * 64, tap, term}, barrier);
    }
  }
}

template <class T, class Shape, Pass P>
__device__ void load_tile(Ring<Shape>& ring, const RingLayout& layout, const TensorMaps& maps,
                          const Geometry& geometry, const GatherTile& tile, int2 terms) {
  const Axis& h = geometry.h;
  const Axis& w = geometry.w;
  int4 at = first_pixel(geometry, tile.first_row, 0);
  const int first_shift = layout.span > 1 ? 0 : tile.w.offset - w.lowest;
#pragma unroll 1
  for (int i = 0; i < tile.h.count; ++i) {
    const int first_tap = (tile.h.first + i * h.tap_step) * w.kernel + tile.w.first;
#pragma unroll 1
    for (at.x = terms.x; at.x < terms.y; at.x += line_elements<T>) {
      int2 shift{first_shift, tile.h.offset + i * h.offset_step - h.lowest};
#pragma unroll 1
      for (int j = 0, tap = first_tap; j < tile.w.count;
           ++j, tap += w.tap_step, shift.x += w.offset_step) {
        const int a_lines = ring.starts_span() ? layout.a_lines : 0;
        ring.produce((a_lines + Shape::columns) * line_bytes,
                     [&](unsigned a, unsigned b, const Barrier& barrier) {
                       if (a_lines > 0) {
                         tma_load_im2col(a, maps.a, at, shift, barrier);
                       }
                       load_filter<T, Shape, P>(b, maps.b, at.x, tap, tile.first_channel, barrier);
                     });
      }
    }
  }
}

/// One thread's accumulators.
template <class Shape> using TileSums = float[Shape::m_tiles][Shape::columns / 2];

/// Adds the products of what load_tile loads.
template <class T, class Shape, Pass P>
__device__ void accumulate(Ring<Shape>& ring, const GatherTile& tile, int2 terms,
                           TileSums<Shape>& sums) {
  constexpr bool mn_major = filter_mn_major<T, P>;
  const int lines = (terms.y - terms.x + line_elements<T> - 1) / line_elements<T>;
  ring.consume(tile.h.count * tile.w.count * lines, [&](unsigned a, unsigned b) {
    if constexpr (Shape::has_writers) {
      a = without_rank(a);
      b = without_rank(b);
    }
    warpgroup_arrive();
#pragma unroll
    for (int part = 0; part < 4; ++part) {
#pragma unroll
      for (int m_tile = 0; m_tile < Shape::m_tiles; ++m_tile) {
        wgmma<T, false, mn_major>(sums[m_tile],
                                  smem_descriptor<false>(a + m_tile * box_bytes, part),
                                  smem_descriptor<mn_major>(b, part));
      }
    }
  });
}

/// The blocks share the work.
__device__ inline void prefetch_filter(const void* filter, int bytes) {
  constexpr int run = 16 << 10;
  for (auto first = std::int64_t{blockIdx.x * gridDim.y + blockIdx.y} * run; first < bytes;
       first += std::int64_t{gridDim.x * gridDim.y} * run) {
    prefetch_run_to_l2(static_cast<const char*>(filter) + first,
                       min(run, bytes - static_cast<int>(first)));
  }
}

/// A warp that multiplies, or its writer. It has 16 rows of each of its 64-row tiles.
template <class T, class Shape, Pass P> class Consumer {
  using Writer = EpilogueWriter<T, Shape::columns, true>;
  using Staged = WarpStagingTile<T, Shape::columns>;
  static constexpr int warps = Shape::consumers / 32;
  static constexpr int rows_at_once = 32 / Writer::lanes;
  static constexpr int rows_per_thread = 16 * Shape::m_tiles / rows_at_once;
  static constexpr int stage_bytes = Staged::bytes(16 * Shape::m_tiles);
  static constexpr int barriers_at =
      warps * (stage_bytes + Writer::warp_sums * static_cast<int>(sizeof(float)));

public:
  static constexpr int epilogue_bytes =
      barriers_at + (Shape::has_writers ? 2 * warps * Barrier::bytes : 0);

  /// By each writer, before the ring's own barrier.
  __device__ static void init_barriers(const GatherWork& work) {
    if (threadIdx.x >= Shape::consumers + 32 && threadIdx.x % 32 == 0) {
      filled(work).init(32);
      emptied(work).init(32);
    }
  }

  __device__ Consumer(Ring<Shape>& ring, const GatherArgs& args,
                      const TileScheduler<Shape>& scheduler)
      : ring_(ring), scheduler_(scheduler), writer_(args, scheduler.first_channel()) {}

  /// Without writers.
  __device__ void run(auto products) {
    prefetch(scheduler_.first());
    for_each_tile([&](int index, unsigned /*parity*/) {
      multiply(scheduler_.tile(index), products, [&] {
        if (scheduler_.work.epilogue_offset == 0) {
          named_barrier<Shape::consumers>();
        }
      });
      __syncwarp();
      write(index, [] {});
      __syncwarp();
    });
    writer_.template add_sums<Shape::consumers>(kept_sums());
  }

  __device__ void run_products(auto products) {
    for_each_tile([&](int index, unsigned parity) {
      multiply(scheduler_.tile(index), products,
               [&] { emptied(scheduler_.work).wait(parity ^ 1); });
      filled(scheduler_.work).arrive();
    });
  }

  /// It waits for a tile's products only after it has started the epilogue's first loads.
  __device__ void run_epilogues() {
    prefetch(scheduler_.first());
    for_each_tile([&](int index, unsigned parity) {
      bool arrived = false;
      const auto await = [&] {
        if (!std::exchange(arrived, true)) {
          filled(scheduler_.work).wait(parity);
        }
      };
      write(index, await);
      await();
      emptied(scheduler_.work).arrive();
    });
    writer_.template add_sums<Shape::consumers>(kept_sums(), warp() * 32 + threadIdx.x % 32);
  }

private:
  __device__ static int warp() {
    const int own = static_cast<int>(threadIdx.x / 32);
    return Shape::has_writers && own > warps ? own - warps - 1 : own;
  }

  /// Between a warp and its writer, for their stage.
  __device__ static Barrier filled(const GatherWork& work) {
    return {shared_address(Ring<Shape>::memory()) + work.epilogue_offset + barriers_at +
            2 * warp() * Barrier::bytes};
  }
  __device__ static Barrier emptied(const GatherWork& work) {
    return {filled(work).address + Barrier::bytes};
  }

  __device__ void for_each_tile(auto body) const {
    unsigned parity = 0;
#pragma unroll 1
    for (int index = scheduler_.first(); scheduler_.holds(index);
         index += scheduler_.work.grid_rows, parity ^= 1) {
      body(index, parity);
    }
  }

  /// Calls `await` before each read of the stage.
  __device__ void write(int index, auto await) const {
    const int grid_rows = scheduler_.work.grid_rows;
    if (scheduler_.holds(index + grid_rows)) {
      prefetch(index + grid_rows);
    } else {
      cuda::launch_dependent_grids();
    }
    writer_.template write<P, rows_per_thread>(
        [&](int i) {
          await();
          return staged().pack(own_row(i), Writer::own_column());
        },
        pixels_of(scheduler_.tile(index)), kept_sums() + warp() * Writer::warp_sums,
        index < grid_rows);
  }

  __device__ static int own_row(int i) {
    return i * rows_at_once + static_cast<int>(threadIdx.x % 32) / Writer::lanes;
  }
  __device__ char* epilogue() const { return ring_.memory() + scheduler_.work.epilogue_offset; }
  __device__ Staged staged() const { return Staged(epilogue() + warp() * stage_bytes); }
  __device__ float* kept_sums() const {
    return reinterpret_cast<float*>(epilogue() + warps * stage_bytes);
  }

  /// Rows that another block finishes have no pixels. The compiler would work out the three values
  /// anew for each row, if it could see how.
  __device__ auto pixels_of(const GatherTile& tile) const {
    const bool owned =
        !Shape::has_writers || ClusterSums<Shape>(scheduler_.work, warp()).is_owner();
    const int first_row = owned ? tile.first_row : scheduler_.geometry.rows;
    int3 own{first_row + ring_.first_row(warp()) + own_row(0), tile.phase_h, tile.phase_w};
    asm volatile("" : "+r"(own.x), "+r"(own.y), "+r"(own.z));
    return [this, own](unsigned i) {
      const unsigned down = i * rows_at_once;
      const unsigned rows = Shape::m_tiles > 1 ? down / 16 * 64 + down % 16 : down;
      return scheduler_.geometry.pixel(own.x + static_cast<int>(rows), own.y, own.z);
    };
  }

  __device__ void prefetch(int index) const {
    writer_.template prefetch<P, rows_per_thread>(pixels_of(scheduler_.tile(index)));
  }

  /// Leaves the products in the warp's stage, which is free once `await_stage` returns.
  __device__ void multiply(const GatherTile& tile, auto products, auto await_stage) {
    TileSums<Shape> sums{};
    products(tile, sums);
    await_stage();
#pragma unroll
    for (int m_tile = 0; m_tile < Shape::m_tiles; ++m_tile) {
      fence_accumulators(sums[m_tile]);
    }
    if constexpr (has_cluster_sums && Shape::has_writers) {
      ClusterSums<Shape>(scheduler_.work, warp()).reduce(sums);
    }
#pragma unroll
    for (int m_tile = 0; m_tile < Shape::m_tiles; ++m_tile) {
#pragma unroll
      for (int i = 0; i < Shape::columns / 16; ++i) {
        staged().put_16x16(m_tile * 16, i * 16, &sums[m_tile][i * 8]);
      }
    }
  }

  Ring<Shape>& ring_;
  TileScheduler<Shape> scheduler_;
  Writer writer_;
};

/// Sends each warp to its work. For each tile, one thread calls load(tile), and those that multiply
/// call products(tile, sums).
template <class T, class Shape, Pass P>
__device__ void run_tiles(Ring<Shape>& ring, const GatherArgs& args,
                          const TileScheduler<Shape>& scheduler, auto load, auto products) {
  using Warp = Consumer<T, Shape, P>;
  if (ring.consumes()) {
    if constexpr (Shape::has_writers) {
      Warp(ring, args, scheduler).run_products(products);
    } else {
      Warp(ring, args, scheduler).run(products);
    }
  } else if (Shape::has_writers && ring.writes()) {
    Warp(ring, args, scheduler).run_epilogues();
  } else if (elect_one()) {
    for (int index = scheduler.first(); scheduler.holds(index); index += scheduler.work.grid_rows) {
      load(scheduler.tile(index));
    }
  }
}

/// For the source of `geometry`, and a filter as the pass reads it.
template <class T, class Shape, Pass P>
TensorMaps gather_maps(const GatherPlan& plan, const Geometry& geometry, const void* source,
                       const void* filter) {
  const int terms = geometry.source_channels;
  const int results = geometry.result_channels;
  return {im2col_map({source, plan.dtype}, geometry, plan.work.ring.a_lines),
          filter_mn_major<T, P>
              ? tiled_map({filter, plan.dtype}, {results, geometry.taps(), terms}, 64)
              : tiled_map({filter, plan.dtype}, {terms, geometry.taps(), results}, Shape::columns)};
}

/// One engine for each plan of a tile shape. It calls run(plan, stream, operands).
template <class T, class Shape, Pass P>
void add_gather_engines(const Task& task, auto run, Engines& engines) {
  const std::uint64_t copy_bytes =
      filter_copied<T, P> ? task.window.filter().elements() * sizeof(T) : 0;
  for (const GatherPlan& plan :
       gather_plans(task, Shape::with_epilogue(Consumer<T, Shape, P>::epilogue_bytes))) {
    Engine engine{plan.name, copy_bytes, true, std::bind_front(run, plan)};
    engine.reversible = true;
    engines.push_back({engine, plan.cycles});
  }
}

template <class Shape> LaunchConfig grid_of(const GatherPlan& plan) {
  const auto blocks = static_cast<unsigned>(plan.work.grid_rows * plan.work.column_tiles.value());
  const auto splits = static_cast<unsigned>(plan.work.splits.value());
  LaunchConfig grid{{blocks, splits}, Shape::threads, plan.shared_bytes};
  grid.clustered = splits > 1;
  return grid;
}

} // namespace bh::custom
