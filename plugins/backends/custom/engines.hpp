// The families of kernels. Each adds its engines for a task to a list, if it can run that task.
#pragma once

#include "backends/custom/geometry.hpp"
#include "common/planning/engine.hpp"

#include <array>

namespace bh::custom {

using namespace planning;

/// A problem, with what the kernels need to know of it and of the GPU.
struct Task : Problem {
  Geometry geometry;
  int multiprocessors;
  int max_shared_bytes; ///< For one block.

  /// How many blocks the GPU holds at once, where its registers allow `blocks_per_sm`.
  int resident_blocks(int blocks_per_sm, std::int64_t shared_bytes) const {
    constexpr int reserved_bytes = 1024; // For each block.
    const auto fitting =
        static_cast<int>((max_shared_bytes + reserved_bytes) / (shared_bytes + reserved_bytes));
    return std::min(blocks_per_sm, fitting) * multiprocessors;
  }

  /// The elements of a weight gradient, with those of the bias's gradient. With groups, they leave
  /// out the padding of each tap.
  std::int64_t gradient_elements() const {
    const std::int64_t channels = window.groups > 1 ? window.filter().c : geometry.source_channels;
    return geometry.result_channels * (geometry.taps() * channels + 1);
  }
};

struct RankedEngine {
  Engine engine;
  double cycles = 0; ///< An estimate, which orders the engines of one family.
};

using Engines = std::vector<RankedEngine>;
using Family = void(const Task& task, Engines& engines);

/// Half types and tf32 on Hopper. It calls the next two for the tasks that they can run.
Family wgmma_engines;
Family wgmma_wgrad_engines;
Family wgmma_tf32_wgrad_engines;
/// Half types on Hopper. The only family for a task with a shortcut.
Family wgmma_pair_engines;
/// Half types and tf32, from sm_80 on.
Family mma_engines;
Family fma_engines;
/// Half types with few channels, from sm_80 on: see Patches::suit.
Family narrow_engines;
Family narrow_wgrad_engines;
/// The rest are for groups. Square windows of 3, 5 or 7 on one channel each.
Family depthwise_engines;
/// Half types, from sm_80 on. It calls the next for the tasks that it can run.
Family grouped_mma_engines;
Family grouped_mma_wgrad_engines;
/// Any groups.
Family grouped_engines;

/// Half types on Hopper, with heads that are a multiple of 8 and at most 128 channels.
std::optional<cuda::AttentionEngine> wgmma_attention(const cuda::AttentionProblem& problem);

/// From fp32 [a][b][c] to [c][b][a], with a padded with zeros to a multiple of 8.
void transpose(const void* from, const std::array<int, 3>& extents, void* to, const Stream& stream);

/// A matrix product cut into tiles. Each block takes `steps` steps along K, the sum.
struct Tiling {
  int rows;
  int columns;
  int row_tiles;
  int column_tiles;
  int steps;
  int splits = 1; ///< Split-K: blocks that share one tile's sum.
  double cycles = 0;

  int tiles() const { return row_tiles * column_tiles; }
  std::string name() const;
  std::uint64_t workspace_bytes(const Task& task) const;
};

/// `whole` with its cost; for a weight gradient, the best split-K, a larger and a smaller one.
std::vector<Tiling> split_k_choices(const Task& task, const Tiling& whole, double cycles_per_step);

/// Bytes for the partial sums of a weight gradient.
inline std::uint64_t partial_bytes(const Task& task, int splits) {
  return task.gradient_elements() * splits * sizeof(float);
}

} // namespace bh::custom
