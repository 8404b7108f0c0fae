// Convolutions with groups, one thread for each element of the result. They are general and slow:
// bound by loads that nothing reuses.
#include "backends/custom/warp_tiles.hpp"
#include "backends/custom/wgrad_epilogue.cuh"
#include "common/planning/unfused_epilogues.hpp"

namespace bh::custom {
namespace {

struct TypedGroups : Groups {
  explicit TypedGroups(const Task& task) : Groups(task), dtype(task.dtype) {}

  __device__ float load(const void* data, std::int64_t i) const {
    return cuda::load_float(data, dtype, i);
  }

  bh_dtype dtype;
};

struct GroupedGather {
  Geometry geometry;
  TypedGroups groups;
  bool backward;
  const void* source;
  const void* filter;
  void* result;

  __device__ void operator()(std::int64_t i) const {
    const Axis& h = geometry.h;
    const Axis& w = geometry.w;
    const auto channel = static_cast<int>(i % geometry.result_channels);
    const auto pixel = static_cast<int>(i / geometry.result_channels);
    const int line = pixel / w.result % h.result;
    const int column = pixel % w.result;
    const Taps down = h.taps(line % h.phases);
    const Taps along = w.taps(column % w.phases);
    const int group = channel / groups.result_width;
    float sum = 0;
    for (int r = 0; group < groups.count && r < down.count; ++r) {
      for (int s = 0; s < along.count; ++s) {
        const int y = line / h.phases * h.stride + down.offset + r * h.offset_step;
        const int x = column / w.phases * w.stride + along.offset + s * w.offset_step;
        if (h.holds(y) && w.holds(x)) {
          const int tap = (down.first + r * h.tap_step) * w.kernel + along.first + s * w.tap_step;
          sum += dot(geometry.source_index(pixel / w.result / h.result, y, x), tap, group, channel);
        }
      }
    }
    cuda::store_float(result, groups.dtype, i, sum);
  }

  __device__ float dot(std::int64_t pixel, int tap, int group, int channel) const {
    const int terms = groups.source_width;
    const std::int64_t pitch = cuda::padded(groups.inputs);
    float sum = 0;
    for (int i = 0; i < terms; ++i) {
      const int term = group * terms + i;
      const std::int64_t row = (backward ? term : channel) * geometry.taps() + tap;
      sum += groups.load(source, pixel + term) *
             groups.load(filter, row * pitch + (backward ? channel % groups.inputs : i));
    }
    return sum;
  }
};

struct GroupedWeights {
  WgradArgs args;
  TypedGroups groups;
  int rows_per_split;

  __device__ void operator()(std::int64_t i) const {
    const Geometry& geometry = args.geometry;
    const std::int64_t element = i % args.split_elements;
    const bool of_bias = element >= args.filter_elements;
    const auto filter = static_cast<int>(of_bias ? element - args.filter_elements
                                                 : element / groups.inputs / geometry.taps());
    const auto tap = static_cast<int>(element / groups.inputs % geometry.taps());
    const auto input = static_cast<int>(of_bias ? 0 : element % groups.inputs);
    const int group = filter / groups.outputs;
    const int first = static_cast<int>(i / args.split_elements) * rows_per_split;
    const int end = group < groups.count ? min(first + rows_per_split, geometry.rows) : 0;
    float sum = 0;
    for (int row = first; row < end; ++row) {
      const Pixel at = geometry.position(row);
      const int y = at.h * geometry.h.stride + geometry.h.lowest +
                    tap / geometry.w.kernel * geometry.h.offset_step;
      const int x = at.w * geometry.w.stride + geometry.w.lowest +
                    tap % geometry.w.kernel * geometry.w.offset_step;
      const float gradient =
          groups.load(args.dy, std::int64_t{row} * geometry.result_channels + filter);
      if (of_bias) {
        sum += gradient;
      } else if (geometry.h.holds(y) && geometry.w.holds(x)) {
        sum += gradient * groups.load(args.x, geometry.source_index(at.n, y, x) +
                                                  group * groups.inputs + input);
      }
    }
    args.partials[i] = sum;
  }
};

} // namespace

void grouped_engines(const Task& task, Engines& engines) {
  const std::string name = "general kernel for groups";
  const Geometry& geometry = task.geometry;
  if (task.pass == Pass::weights) {
    constexpr int wanted_threads = 1 << 20;
    const int rows =
        std::max(64, divide_up(geometry.rows, divide_up(wanted_threads, task.gradient_elements())));
    const int splits = divide_up(geometry.rows, rows);
    const auto run = [=](const Stream& stream, const Operands& operands) {
      const WgradArgs args(task, operands, true);
      cuda::launch_flat(args.split_elements * splits, stream.handle,
                        GroupedWeights{args, TypedGroups(task), rows});
      add_partials(args, splits, stream, Groups(task).inputs);
    };
    engines.push_back({{name, partial_bytes(task, splits), false, run}});
    return;
  }
  const auto run = [=](const Stream& stream, const Operands& operands) {
    const bool backward = task.pass == Pass::data;
    const cuda::Rows rows = task.epilogue_rows();
    cuda::launch_flat(rows.packs() * pack_size, stream.handle,
                      GroupedGather{geometry, TypedGroups(task), backward, operands.first,
                                    operands.second, operands.result.data});
    run_epilogue(task, task.multiprocessors, stream, operands);
  };
  engines.push_back({{name, 0, false, run, /*fuses_epilogue=*/false}});
}

} // namespace bh::custom
