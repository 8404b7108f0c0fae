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

GatherWork with_taps(GatherWork work, const Geometry& geometry) {
  for (int phase = 0; phase < max_phases; ++phase) {
    work.h[phase] = geometry.h.taps(phase % geometry.h.phases);
    work.w[phase] = geometry.w.taps(phase % geometry.w.phases);
  }
  return work;
}

/// Plans with as many blocks on a multiprocessor as there is work for, and with one fewer and more
/// stages; each with a block for every tile, and with persistent blocks. Writers always have
/// the second kind, whose stage lies beside the ring.
void add_plans(const Task& task, const TileShape& shape, const Geometry& geometry, int span,
               std::vector<GatherPlan>& plans) {
  const int line_elements = line_bytes / static_cast<int>(bh_dtype_bytes(task.dtype));
  const int steps = geometry.taps() * divide_up(geometry.source_channels, line_elements);
  const Tiling whole{shape.rows, shape.columns, divide_up(geometry.rows, shape.rows),
                     divide_up(geometry.result_channels, shape.columns), steps};
  const double cycles = split_k_choices(task, whole, cycles_per_step(shape, span))[0].cycles;
  const int down = whole.row_tiles * geometry.phases();
  const int most = resident_per_sm(task, shape, std::int64_t{down} * whole.column_tiles);
  for (int blocks_per_sm = most; blocks_per_sm >= std::max(1, most - 1); --blocks_per_sm) {
    for (const bool persistent : {false, true}) {
      const int resident_rows = blocks_per_sm * task.multiprocessors / whole.column_tiles;
      const int grid_rows = persistent ? std::clamp(resident_rows, 1, down) : down;
      if (shape.has_writers ? !persistent
                            : persistent && (resident_rows == 0 || grid_rows == down)) {
        continue;
      }
      const auto ring =
          fit_ring(shape, geometry.w, span, std::int64_t{steps} * divide_up(down, grid_rows),
                   shared_bytes_for(blocks_per_sm) - (persistent ? shape.epilogue_bytes : 0));
      if (!ring) {
        continue;
      }
      const int ring_bytes = ring->bytes;
      const int epilogue_offset = persistent ? ring_bytes : 0;
      const std::string name =
          "wgmma " + whole.name() + (shape.has_writers ? " with writers" : "") +
          (span > 1 ? " shared lines, " : ", ") + std::to_string(ring->stages) + " stages" +
          (persistent ? ", " + std::to_string(grid_rows * whole.column_tiles) + " blocks" : "");
      if (std::ranges::count(plans, name, &GatherPlan::name) == 0) {
        plans.push_back(
            {geometry, task.dtype,
             with_taps({*ring, Divisor(whole.row_tiles), Divisor(whole.column_tiles), grid_rows,
                        epilogue_offset, Divisor(geometry.w.phases), prefetched_bytes(task)},
                       geometry),
             std::max(ring_bytes, epilogue_offset + shape.epilogue_bytes) + slack_bytes, name,
             cycles * (blocks_per_sm == most ? 1 : 1.1) *
                 (shape.has_writers ? 0.8
                  : persistent      ? 0.9
                                    : 1),
             task.gelu});
      }
    }
  }
}

} // namespace

std::vector<GatherPlan> gather_plans(const Task& task, const TileShape& shape) {
  std::vector<GatherPlan> plans;
  const Geometry& geometry = task.geometry;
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
