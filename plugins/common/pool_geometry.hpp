// Which inputs each output of a pooling node covers, on any device.
#pragma once

#include <bench_host/graph.hpp>
#include <bench_host/random.hpp>

namespace bh {

/// From `begin` up to, but not including, `end`.
struct Range {
  int begin;
  int end;

  BH_HOST_DEVICE int size() const { return end - begin; }
  BH_HOST_DEVICE Range within(int count) const {
    return {begin < 0 ? 0 : begin, end > count ? count : end};
  }
};

/// A position in a window.
struct Tap {
  int number; ///< Row by row.
  int count;  ///< What an average over its window divides by.
};

/// The height or the width.
struct PoolAxis {
  int in = 1;
  int out = 1;
  int kernel = 0; ///< 0 for an adaptive pool.
  int stride = 1;
  int pad = 0;
  int pad_end = 0;
  bool counts_pad = true;

  /// The window of output `i`, padding included.
  BH_HOST_DEVICE Range window(int i) const {
    return kernel == 0 ? scaled(i, in, out) : Range{i * stride - pad, i * stride - pad + kernel};
  }

  /// What an average divides by, along this axis.
  BH_HOST_DEVICE int divisor(int i) const {
    const Range all = window(i);
    return counts_pad ? (all.end < in + pad_end ? all.end : in + pad_end) - all.begin
                      : all.within(in).size();
  }

  /// The outputs whose windows hold input `i`.
  BH_HOST_DEVICE Range windows_over(int i) const {
    if (kernel == 0) {
      return scaled(i, out, in);
    }
    return Range{(i + pad - kernel + stride) / stride, (i + pad) / stride + 1}.within(out);
  }

private:
  /// Those of `to` equal cells that the i-th of `from` equal cells overlaps.
  BH_HOST_DEVICE static Range scaled(std::int64_t i, int to, int from) {
    return {static_cast<int>(i * to / from), static_cast<int>(((i + 1) * to + from - 1) / from)};
  }
};

struct PoolGeometry {
  Shape x;
  Shape y;
  PoolAxis down;
  PoolAxis across;

  /// Whether one window is exactly the whole image.
  bool is_global() const {
    const auto covers = [](const PoolAxis& axis) {
      return axis.out == 1 && axis.window(0).begin == 0 && axis.window(0).end == axis.in;
    };
    return covers(down) && covers(across);
  }
};

inline PoolGeometry pool_geometry(const Graph& graph, const Node& node) {
  const bool forward = node.phase == BH_FORWARD;
  const Shape& x = (forward ? graph.input(node, 0) : graph.output(node, 0)).shape;
  const Shape& y = (forward ? graph.output(node, 0) : graph.input(node, 0)).shape;
  const auto axis = [&](std::int64_t in, std::int64_t out, std::int64_t Pair::* side) {
    PoolAxis made{static_cast<int>(in), static_cast<int>(out)};
    if (!node.op.starts_with("adaptive")) {
      made.kernel = static_cast<int>(node.pair("kernel").*side);
      made.stride = static_cast<int>(node.pair("stride").*side);
      made.pad = static_cast<int>(node.pair("pad").*side);
      made.pad_end = static_cast<int>(
          node.pair(node.attributes.contains("pad_end") ? "pad_end" : "pad").*side);
      made.counts_pad = !node.attributes.contains("count_pad") || node.number("count_pad") != 0;
    }
    return made;
  };
  return {x, y, axis(x.h, y.h, &Pair::h), axis(x.w, y.w, &Pair::w)};
}

} // namespace bh
