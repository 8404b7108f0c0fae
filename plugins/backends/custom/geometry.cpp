#include "backends/custom/geometry.hpp"

#include <climits>
#include <numeric>

namespace bh::custom {
namespace {

struct Extents {
  std::int64_t x;
  std::int64_t y;
  std::int64_t kernel;
  std::int64_t stride;
  std::int64_t pad;
  std::int64_t dilation;
};

Axis axis_of(const Extents& given, bool backward) {
  const auto stride = static_cast<int>(given.stride);
  const auto dilation = static_cast<int>(given.dilation);
  const int common = std::gcd(stride, dilation);
  Axis axis{.source = static_cast<int>(backward ? given.y : given.x),
            .result = static_cast<int>(backward ? given.x : given.y),
            .positions = Divisor(backward ? divide_up(given.x, stride) : static_cast<int>(given.y)),
            .stride = backward ? 1 : stride,
            .phases = backward ? stride : 1,
            .kernel = static_cast<int>(given.kernel),
            .pad = static_cast<int>(given.pad),
            .tap_step = backward ? stride / common : 1,
            .offset_step = backward ? -dilation / common : dilation,
            .lowest = INT_MAX,
            .highest = INT_MIN};
  for (int phase = 0; phase < axis.phases; ++phase) {
    const Taps taps = axis.taps(phase);
    for (int i = 0; i < taps.count; ++i) {
      axis.lowest = std::min(axis.lowest, taps.offset + i * axis.offset_step);
      axis.highest = std::max(axis.highest, taps.offset + i * axis.offset_step);
    }
  }
  return axis;
}

} // namespace

Geometry geometry_of(const Window& window, Pass pass) {
  const Shape& x = window.x;
  const Shape& y = window.y;
  if (std::max({x.pixels(), y.pixels(), window.taps() * std::max(x.c, y.c)}) > 1 << 30) {
    throw Unsupported("it has more than 2^30 pixels, or elements in one filter");
  }
  if (window.stride.h * window.stride.w > USHRT_MAX) {
    throw Unsupported("its strides multiply to more than 65535");
  }
  const bool backward = pass == Pass::data;
  const Axis h = axis_of(
      {x.h, y.h, window.kernel.h, window.stride.h, window.pad.h, window.dilation.h}, backward);
  const Axis w = axis_of(
      {x.w, y.w, window.kernel.w, window.stride.w, window.pad.w, window.dilation.w}, backward);
  const auto samples = static_cast<int>(x.n);
  return {h,
          w,
          samples,
          static_cast<int>(round_up(backward ? y.c : x.c, 8)),
          static_cast<int>(round_up(backward ? x.c : y.c, 8)),
          samples * h.positions.value() * w.positions.value()};
}

Geometry with_shared_lines(Geometry geometry) {
  Axis& w = geometry.w;
  const int every_tap = w.result + w.highest - w.lowest;
  // A tap past the end of a line may take its zeros from the padding that starts the next.
  const int overlapping = std::max({w.result, w.source - w.lowest, every_tap + w.lowest});
  w.positions = Divisor(std::min(every_tap, overlapping));
  geometry.rows = geometry.samples * geometry.h.positions.value() * w.positions.value();
  geometry.dense = w.positions.value() == w.result;
  return geometry;
}

} // namespace bh::custom
