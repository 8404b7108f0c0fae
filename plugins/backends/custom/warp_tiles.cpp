#include "backends/custom/warp_tiles.hpp"

namespace bh::custom {
namespace {

TileAxis tile_axis(const Axis& axis, std::int64_t layer_dilation, bool backward, bool vertical) {
  const auto dilation = static_cast<int>(layer_dilation);
  const int pad = backward ? (axis.kernel - 1) * dilation - axis.pad : axis.pad;
  const int origin = pad % axis.phases == 0 ? 0 : -1;
  const int size = vertical ? tile_lines(axis.stride) : tile_columns;
  return {.source = axis.source,
          .result = axis.result,
          .kernel = axis.kernel,
          .dilation = dilation,
          .pad = pad,
          .stride = axis.stride,
          .spread = axis.phases,
          .size = size,
          .origin = origin,
          .tiles = Divisor(divide_up(axis.result - origin, size))};
}

} // namespace

bool WarpTiles::suit(const Task& task) {
  constexpr int max_reach = 64;
  const Window& window = task.window;
  return std::max(window.stride.h, window.stride.w) <= 2 &&
         std::max(window.kernel.h * window.dilation.h, window.kernel.w * window.dilation.w) <=
             max_reach;
}

WarpTiles::WarpTiles(const Task& task)
    : h(tile_axis(task.geometry.h, task.window.dilation.h, task.pass == Pass::data, true)),
      w(tile_axis(task.geometry.w, task.window.dilation.w, task.pass == Pass::data, false)),
      count(task.geometry.samples * h.tiles.value() * w.tiles.value()) {}

std::vector<WarpTiles> WarpTiles::shared_out(int sets, int resident_blocks) const {
  std::vector<WarpTiles> choices;
  for (const int waves : {1, 2, 4}) {
    const int most = std::max(1, waves * resident_blocks / sets);
    const int rounds = divide_up(count, std::int64_t{most} * tile_warps);
    WarpTiles choice = *this;
    choice.channel_sets = sets;
    choice.bands = divide_up(count, std::int64_t{rounds} * tile_warps);
    if (choices.empty() || choices.back().bands != choice.bands) {
      choices.push_back(choice);
    }
  }
  return choices;
}

Groups::Groups(const Task& task)
    : count(static_cast<int>(task.window.groups)), inputs(static_cast<int>(task.window.filter().c)),
      outputs(static_cast<int>(task.window.y.c) / count),
      source_width(task.pass == Pass::data ? outputs : inputs),
      result_width(task.pass == Pass::data ? inputs : outputs) {}

int Groups::most_sources(int results) const {
  int most = 0;
  for (int first = 0; first < count * result_width; first += results) {
    const Range range = sources_of(first, results);
    most = std::max(most, range.end - range.first);
  }
  return most;
}

} // namespace bh::custom
