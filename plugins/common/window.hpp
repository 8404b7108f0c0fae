// The geometry of convolution and linear nodes, forward and backward.
#pragma once

#include <bench_host/graph.hpp>

namespace bh {

/// A window that slides over `x` to give `y`, whichever way the node's data flows.
struct Window {
  Shape x;
  Shape y;
  Pair kernel;
  Pair stride{1, 1};
  Pair pad{0, 0};
  Pair dilation{1, 1};
  std::int64_t groups = 1;

  Shape filter() const { return {y.c, x.c / groups, kernel.h, kernel.w}; }
  std::int64_t taps() const { return kernel.h * kernel.w; }

  /// The pixel of x under tap `tap` of y's pixel `pixel`, or -1 for padding.
  std::int64_t source(std::int64_t pixel, std::int64_t tap) const {
    const std::int64_t row = pixel / y.w % y.h * stride.h - pad.h + tap / kernel.w * dilation.h;
    const std::int64_t column = pixel % y.w * stride.w - pad.w + tap % kernel.w * dilation.w;
    const bool inside = row >= 0 && row < x.h && column >= 0 && column < x.w;
    return inside ? (pixel / (y.h * y.w) * x.h + row) * x.w + column : -1;
  }
};

enum class Pass : std::uint8_t { forward, data, weights };

inline bool is_transposed(const Node& node) { return node.op.starts_with("conv_transpose"); }

/// A transposed convolution's forward pass is the window's data gradient, and the reverse.
inline Pass pass_of(const Node& node) {
  if (node.op.ends_with("_backward_weights")) {
    return Pass::weights;
  }
  return (node.phase == BH_FORWARD) != is_transposed(node) ? Pass::forward : Pass::data;
}

/// A linear layer is a convolution whose filter covers its input.
inline Window window_of(const Graph& graph, const Node& node) {
  const Shape& first = graph.input(node, 0).shape;
  const Shape& result = graph.output(node, 0).shape;
  const Pass pass = pass_of(node);
  Window window;
  window.y = pass == Pass::forward ? result : first;
  window.x = pass == Pass::forward ? first
             : pass == Pass::data  ? result
                                   : graph.input(node, 1).shape;
  if (pass == Pass::weights && is_transposed(node)) {
    std::swap(window.x, window.y);
  }
  const Shape& filter = pass == Pass::weights ? result : graph.input(node, 1).shape;
  window.kernel = {filter.h, filter.w};
  if (node.attributes.contains("groups")) {
    window.groups = static_cast<std::int64_t>(node.number("groups"));
  }
  const auto pair_or = [&](const char* name, auto fallback) {
    return node.attributes.contains(name) ? node.pair(name) : fallback;
  };
  window.stride = pair_or("stride", window.stride);
  window.pad = pair_or("pad", window.pad);
  window.dilation = pair_or("dilation", window.dilation);
  return window;
}

} // namespace bh
