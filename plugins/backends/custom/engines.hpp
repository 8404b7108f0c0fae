// The families of kernels. Each offers engines for the tasks that it can run, and none for the
// rest.
#pragma once

#include "backends/custom/geometry.hpp"
#include "common/planning/engine.hpp"

#include <array>

namespace bh::custom {

using namespace planning;

struct Task : Problem {
  Geometry geometry;
  int multiprocessors;
  int most_shared_bytes; ///< For one block.

  /// The elements of a weights' pass's result, with the bias's.
  std::int64_t gradient_elements() const {
    const std::int64_t channels =
        window.groups > 1 ? cuda::padded(window.filter().c) : geometry.source_channels;
    return geometry.result_channels * (geometry.taps() * channels + 1);
  }
};

struct Offer {
  Engine engine;
  double clocks = 0; ///< A guess, which orders the offers of one family.
};

using Offers = std::vector<Offer>;
using Family = void(const Task& task, Offers& offers);

/// Half types and tf32 on Hopper. It calls the next two for the tasks that they can run.
Family wgmma_offers;
Family wgmma_weights_offers;
Family wgmma_tf32_weights_offers;
/// Half types and tf32, from sm_80 on.
Family mma_offers;
Family fma_offers;
/// Half types with a source of at most 8 channels, from sm_80 on.
Family narrow_offers;
Family narrow_weights_offers;
Family grouped_offers;

/// From fp32 [a][b][c] to [c][b][a], with a padded with zeros to a multiple of 8.
void transpose(const void* from, const std::array<int, 3>& extents, void* to, const Lane& lane);

/// A matrix product cut into tiles. Each block takes `steps` steps along the sum.
struct Tiling {
  int rows;
  int columns;
  int row_tiles;
  int column_tiles;
  int steps;
  int splits = 1; ///< Blocks that share one tile's sum, in the weights' pass.
  double clocks = 0;

  int tiles() const { return row_tiles * column_tiles; }
  std::string name() const;
  std::uint64_t workspace_bytes(const Task& task) const;
};

/// `whole` with its cost. For the weights' pass: the split that should be best, and one to each
/// side.
std::vector<Tiling> splittings(const Task& task, const Tiling& whole, double clocks_per_step);

/// Bytes for the partial sums of a weights' pass.
inline std::uint64_t partial_bytes(const Task& task, int splits) {
  return task.gradient_elements() * splits * sizeof(float);
}

} // namespace bh::custom
