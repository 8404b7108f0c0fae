// How the kernels on Hopper divide their work and their shared memory.
#pragma once

#include "backends/custom/engines.hpp"
#include "backends/custom/tensor_maps.hpp"

namespace bh::custom {

inline constexpr int max_stages = 8;
inline constexpr int swizzle_bytes = 1024; ///< The swizzle's period, to which stages are aligned.
inline constexpr int barrier_bytes = 2 * max_stages * 8; ///< They lie just before the ring.
inline constexpr int max_phases = 8;            ///< Along one axis: TMA has no larger stride.
inline constexpr int inbox_barrier_bytes = 128; ///< An inbox starts with one for each warp.

inline constexpr int shortcut_factors = 3; ///< For each channel: see ChannelFactors.

/// Whether blocks with writers can split a sum. CUDA 12.0 lacks st.async.
inline constexpr bool has_cluster_sums = CUDART_VERSION >= 12010;

/// What plans need to know of a kernel. `blocks_per_sm` blocks fit one multiprocessor's registers.
struct TileShape {
  int rows;
  int columns;
  int blocks_per_sm;
  int epilogue_bytes;
  bool has_writers;
  int warps; ///< Those that multiply.

  /// What one of them sends to the block that finishes its rows.
  constexpr int partial_sum_bytes() const { return rows / warps * columns * int{sizeof(float)}; }
};

/// A's slots, and then a stage of B for each step. One load of A serves `span` steps, each from
/// another first line.
struct RingLayout {
  int stages;
  int span;
  int a_lines; ///< Of one slot.
  int a_bytes; ///< Of all.
  int bytes;
  int first_shift; ///< In bytes, like the next two.
  int shift_step;
  int to_next_slot; ///< From the last shift, less the first.
};

/// A block makes every `grid_rows`-th tile down one column of tiles, one phase after another.
struct GatherWork {
  RingLayout ring;
  Divisor row_tiles;
  Divisor column_tiles;
  int grid_rows;
  int epilogue_offset; ///< 0 where each block makes one tile, and so can stage it over the ring.
  Divisor phases_across;
  int prefetched_bytes; ///< Of the filter, while the kernel before still runs.
  Divisor splits;       ///< Blocks that share a tile's sum: see ClusterSums.
  int block_channels;   ///< The source channels that each of them sums over, in whole lines.
  int spare_offset;     ///< Past the ring and the stage: a ClusterSums inbox, or ChannelFactors.
  Taps h[max_phases]{};
  Taps w[max_phases]{};
  bool reversed = false; ///< The tiles are counted from the last.
};

struct GatherPlan {
  Geometry geometry;
  bh_dtype dtype;
  GatherWork work;
  int shared_bytes;
  std::string name;
  double cycles;
  Gating gelu;

  GatherWork work_for(const Operands& operands) const {
    GatherWork directed = work;
    directed.reversed = operands.reversed;
    return directed;
  }
};

std::vector<GatherPlan> gather_plans(const Task& task, const TileShape& shape);

struct WeightsPlan {
  Task task;
  Tiling tiling;
  RingLayout ring;
  int shared_bytes;

  std::uint64_t partials() const { return tiling.workspace_bytes(task); }
};

using WeightsRun = void (*)(const WeightsPlan&, const Stream&, const Operands&);

/// Each engine needs `own_bytes` besides its partial sums.
void add_wgrad_engines(const Task& task, const TileShape& shape, const Tiling& whole,
                       WeightsRun run, std::uint64_t own_bytes, Engines& engines);

} // namespace bh::custom
