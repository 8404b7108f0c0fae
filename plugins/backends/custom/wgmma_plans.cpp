#include "backends/custom/wgmma_plans.hpp"

#include <optional>

namespace bh::custom {
namespace {

constexpr int halo_lines = 8; ///< Keeps the slots aligned to the swizzle.

constexpr int slack_bytes = barrier_bytes + swizzle_bytes;

int shared_bytes_for(int blocks_per_sm) {
  constexpr int bytes_per_multiprocessor = 228 << 10;
  constexpr int overhead_bytes = 3 << 10;
  return bytes_per_multiprocessor / blocks_per_sm - overhead_bytes;
}

int resident_per_sm(const Task& task, const TileShape& shape, std::int64_t blocks) {
  return std::min(shape.blocks_per_sm, divide_up(blocks, task.multiprocessors));
}

/// The slower of the tensor cores and of L2's 50 bytes a clock.
double cycles_per_step(const TileShape& shape, int span) {
  return std::max(shape.rows * shape.columns / 32.0,
                  (static_cast<double>(shape.rows) / span + shape.columns) * line_bytes / 50);
}

/// The deepest ring within `room`, for a block that takes `steps` steps in all.
std::optional<RingLayout> fit_ring(const TileShape& shape, const Axis& w, int span,
                                   std::int64_t steps, int room) {
  const auto most = static_cast<int>(std::min<std::int64_t>(max_stages, steps));
  for (int stages = most; stages >= std::min(most, std::max(span, 2)); --stages) {
    // A slot is loaded again only once all the steps that read it have left the ring.
    const int slots = std::min(divide_up(stages + span - 1, span), divide_up(steps, span));
    const int lines = shape.rows + (span > 1 ? halo_lines : 0);
    const int a_bytes = slots * lines * line_bytes;
    if (const int bytes = a_bytes + stages * shape.columns * line_bytes; bytes <= room) {
      return RingLayout{stages,
                        span,
                        lines,
                        a_bytes,
                        bytes,
                        span > 1 ? (w.taps(0).offset - w.lowest) * line_bytes : 0,
                        span > 1 ? w.offset_step * line_bytes : 0,
                        (lines - (span - 1) * w.offset_step) * line_bytes};
    }
  }
  return std::nullopt;
}

/// A larger filter would push more out of L2 than its first loads could gain.
int prefetched_bytes(const Task& task) {
  constexpr std::uint64_t most = 8 << 20;
  const std::uint64_t bytes = task.window.filter().elements() * bh_dtype_bytes(task.dtype);
  return bytes <= most ? static_cast<int>(bytes) : 0;
}

/// The plans for one tile shape and one `span` of its ring.
class GatherPlanner {
public:
  GatherPlanner(const Task& task, const TileShape& shape, const Geometry& geometry, int span)
      : task_(task), shape_(shape), geometry_(geometry), span_(span) {}

  /// With as many blocks on a multiprocessor as there is work for, and with one fewer and more
  /// stages; each with a block for every tile, and with persistent blocks. Writers always have
  /// the second kind, whose stage lies beside the ring.
  void add_whole(std::vector<GatherPlan>& plans) const {
    const int most = resident_per_sm(task_, shape_, tiles());
    for (int blocks_per_sm = most; blocks_per_sm >= std::max(1, most - 1); --blocks_per_sm) {
      const int resident_rows = blocks_per_sm * task_.multiprocessors / whole_.column_tiles;
      const double penalty = blocks_per_sm == most ? 1 : 1.1;
      if (!shape_.has_writers) {
        add({blocks_per_sm, down_, false, lines_}, penalty, plans);
      }
      if (shape_.has_writers || (resident_rows > 0 && resident_rows < down_)) {
        add({blocks_per_sm, std::clamp(resident_rows, 1, down_), true, lines_},
            penalty * (shape_.has_writers ? 0.8 : 0.9), plans);
      }
    }
  }

  /// The two finest split-Ks that leave each block a multiprocessor and a few steps.
  void add_splits(std::vector<GatherPlan>& plans) const {
    constexpr int largest_cluster = 8;
    constexpr int least_steps = 2;
    int added = 0;
    for (int most = largest_cluster; most > 1 && added < 2; most /= 2) {
      const int lines = divide_up(lines_, most);
      const int splits = divide_up(lines_, lines);
      if (splits > 1 && tiles() * splits <= task_.multiprocessors &&
          geometry_.taps() * lines >= least_steps) {
        added += add({1, down_, true, lines}, 0.8, plans) ? 1 : 0;
      }
    }
  }

private:
  struct Division {
    int blocks_per_sm;
    int grid_rows;
    bool persistent;
    int lines; ///< Of source channels, for each block.
  };

  std::int64_t tiles() const { return std::int64_t{down_} * whole_.column_tiles; }

  int shortcut_steps() const {
    const std::optional<Window>& shortcut = task_.shortcut;
    return shortcut ? static_cast<int>(shortcut->taps()) * divide_up(shortcut->x.c, line_elements_)
                    : 0;
  }

  /// Room for what the other blocks send for each warp that a block finishes.
  int inbox_bytes(int splits) const {
    const int warp_bytes = shape_.partial_sum_bytes();
    return splits == 1
               ? 0
               : inbox_barrier_bytes + divide_up(shape_.warps, splits) * (splits - 1) * warp_bytes;
  }

  /// Unless it does not fit, or is there already. `factor` scales its estimated cycles.
  bool add(const Division& division, double factor, std::vector<GatherPlan>& plans) const {
    Tiling tiling = whole_;
    tiling.steps = geometry_.taps() * division.lines + shortcut_steps();
    const double cycles = split_k_choices(task_, tiling, cycles_per_step(shape_, span_))[0].cycles;
    tiling.splits = divide_up(lines_, division.lines);
    const int spare = task_.shortcut ? shortcut_factors * shape_.columns * int{sizeof(float)}
                                     : inbox_bytes(tiling.splits);
    const auto ring = fit_ring(shape_, geometry_.w, span_,
                               std::int64_t{tiling.steps} * divide_up(down_, division.grid_rows),
                               shared_bytes_for(division.blocks_per_sm) - spare -
                                   (division.persistent ? shape_.epilogue_bytes : 0));
    if (!ring) {
      return false;
    }
    const int blocks = division.grid_rows * tiling.column_tiles * tiling.splits;
    const std::string name = (task_.shortcut ? "wgmma pair " : "wgmma ") + tiling.name() +
                             (shape_.has_writers ? " with writers" : "") +
                             (span_ > 1 ? " shared lines, " : ", ") + std::to_string(ring->stages) +
                             " stages" +
                             (division.persistent ? ", " + std::to_string(blocks) + " blocks" : "");
    if (std::ranges::count(plans, name, &GatherPlan::name) > 0) {
      return false;
    }
    const int epilogue_offset = division.persistent ? ring->bytes : 0;
    const int own_bytes = std::max(ring->bytes, epilogue_offset + shape_.epilogue_bytes);
    GatherWork work{*ring,
                    Divisor(tiling.row_tiles),
                    Divisor(tiling.column_tiles),
                    division.grid_rows,
                    epilogue_offset,
                    Divisor(geometry_.w.phases),
                    prefetched_bytes(task_),
                    Divisor(tiling.splits),
                    division.lines * line_elements_,
                    own_bytes};
    for (int phase = 0; phase < max_phases; ++phase) {
      work.h[phase] = geometry_.h.taps(phase % geometry_.h.phases);
      work.w[phase] = geometry_.w.taps(phase % geometry_.w.phases);
    }
    constexpr double inbox_bytes_per_cycle = 20;
    plans.push_back({geometry_, task_.dtype, work, own_bytes + spare + slack_bytes, name,
                     (cycles + spare / inbox_bytes_per_cycle) * factor, task_.gelu});
    return true;
  }

  const Task& task_;
  TileShape shape_;
  Geometry geometry_;
  int span_;
  int line_elements_ = line_bytes / static_cast<int>(bh_dtype_bytes(task_.dtype));
  int lines_ = divide_up(geometry_.source_channels, line_elements_);
  Tiling whole_{shape_.rows, shape_.columns, divide_up(geometry_.rows, shape_.rows),
                divide_up(geometry_.result_channels, shape_.columns), geometry_.taps() * lines_};
  int down_ = whole_.row_tiles * geometry_.phases();
};

void add_plans(const Task& task, const TileShape& shape, const Geometry& geometry, int span,
               std::vector<GatherPlan>& plans) {
  const GatherPlanner planner(task, shape, geometry, span);
  planner.add_whole(plans);
  if (has_cluster_sums && shape.has_writers) {
    planner.add_splits(plans);
  }
}

} // namespace

std::vector<GatherPlan> gather_plans(const Task& task, const TileShape& shape) {
  std::vector<GatherPlan> plans;
  const Geometry& geometry = task.geometry;
  if (task.shortcut) {
    GatherPlanner(task, shape, geometry, 1).add_whole(plans);
    return plans;
  }
  add_plans(task, shape, geometry, 1, plans);
  constexpr int min_width = 4; // Below it, the positions without a result cost too much.
  const Axis& w = geometry.w;
  if (geometry.phases() == 1 && w.stride == 1 && w.kernel > 1 &&
      w.highest - w.lowest <= halo_lines && w.result >= min_width) {
    if (const Geometry wider = with_shared_lines(geometry); fits_im2col_map(wider)) {
      add_plans(task, shape, wider, w.kernel, plans);
    }
  }
  return plans;
}

void add_wgrad_engines(const Task& task, const TileShape& shape, const Tiling& whole,
                       WeightsRun run, std::uint64_t own_bytes, Engines& engines) {
  for (const Tiling& tiling : split_k_choices(task, whole, cycles_per_step(shape, 1))) {
    const int blocks_per_sm =
        resident_per_sm(task, shape, std::int64_t{tiling.tiles()} * tiling.splits);
    const RingLayout ring =
        fit_ring(shape, task.geometry.w, 1, tiling.steps, shared_bytes_for(blocks_per_sm)).value();
    const WeightsPlan plan{task, tiling, ring,
                           std::max(ring.bytes, shape.epilogue_bytes) + slack_bytes};
    const std::string name =
        "wgmma " + tiling.name() + ", " + std::to_string(ring.stages) + " stages";
    engines.push_back(
        {{name, own_bytes + plan.partials(), true, std::bind_front(run, plan)}, tiling.cycles});
  }
}

} // namespace bh::custom
