// Slices, padding and resizing are linear maps that treat each axis on its own, and so are their
// gradients. Like all of this folder, it serves the CPU's loops and the GPU's oracle alone.
#pragma once

#include "common/pool_geometry.hpp"

namespace bh::plain {

/// A term of a node's result, along one axis. There is none if the weight is 0.
struct AxisTerm {
  int index; ///< In the node's input.
  double weight;
};

/// Element i of y lies at (start + i * step) / denominator in x.
struct AxisMap {
  /// The modes of `pad`, in their order, and then those of `resize`.
  enum class Mode : std::uint8_t { constant, reflect, edge, wrap, nearest, linear };

  int in = 1; ///< The size of x.
  int out = 1;
  Mode mode = Mode::constant;
  std::int64_t start = 0;
  std::int64_t step = 1;
  std::int64_t denominator = 1;
  bool backward = false; ///< The node makes dx from dy.

  /// The most terms that element i of the node's result has.
  BH_HOST_DEVICE int terms(int i) const {
    return backward ? border() + readers(i).size() : mode == Mode::linear ? 2 : 1;
  }

  BH_HOST_DEVICE AxisTerm term(int i, int k) const {
    if (!backward) {
      const Position at = position(i);
      return {at.index + k, at.index < 0 ? 0 : at.weight_of(at.index + k)};
    }
    const int reader = k >= border() ? readers(i).begin + k - border() : k < -start ? k : in + k;
    return {reader, position(reader).weight_of(i)};
  }

private:
  /// Between x's elements `index` and `index` + 1. The index is -1 in constant padding.
  struct Position {
    int index;
    double fraction = 0;

    BH_HOST_DEVICE double weight_of(int j) const {
      return j == index ? 1 - fraction : j == index + 1 ? fraction : 0;
    }
  };

  BH_HOST_DEVICE bool resizes() const { return mode == Mode::nearest || mode == Mode::linear; }

  BH_HOST_DEVICE Position position(int i) const {
    const std::int64_t at = start + i * step;
    if (resizes()) {
      const std::int64_t last = (in - 1) * denominator;
      const std::int64_t inside = at < 0 ? 0 : at > last ? last : at;
      const auto rest = static_cast<double>(mode == Mode::linear ? inside % denominator : 0);
      return {static_cast<int>(inside / denominator), rest / static_cast<double>(denominator)};
    }
    const auto j = static_cast<int>(at);
    if (j >= 0 && j < in) {
      return {j};
    }
    return {mode == Mode::reflect ? (j < 0 ? -j : 2 * (in - 1) - j)
            : mode == Mode::edge  ? (j < 0 ? 0 : in - 1)
            : mode == Mode::wrap  ? (j % in + in) % in
                                  : -1};
  }

  /// How many elements of y are padding that repeats some of x.
  BH_HOST_DEVICE int border() const { return mode == Mode::constant || resizes() ? 0 : out - in; }

  /// Holds all the other elements of y that read x's element j.
  BH_HOST_DEVICE Range readers(int j) const {
    if (step == 0) {
      return {0, out};
    }
    const std::int64_t reach = resizes() ? 1 : 0;
    const std::int64_t first = ((j - reach) * denominator - start) / step;
    const std::int64_t last = ((j + reach) * denominator - start) / step;
    return Range{static_cast<int>(first), static_cast<int>(last + 1)}.within(out);
  }
};

struct AxisMaps {
  AxisMap channels; ///< Its weights are 0 or 1.
  AxisMap down;
  AxisMap across;
  double fill = 0; ///< The result where there is no term.
};

inline void set_resize(AxisMap& map, const Node& node) {
  constexpr double half_pixel = 1;
  constexpr double align_corners = 2;
  const bool linear = node.number("mode") != 0;
  map.mode = linear ? AxisMap::Mode::linear : AxisMap::Mode::nearest;
  map.step = map.in;
  map.denominator = map.out;
  if (node.number("coordinates") == half_pixel) {
    map.start = linear ? map.in - map.out : map.in;
    map.step *= 2;
    map.denominator *= 2;
  } else if (node.number("coordinates") == align_corners) {
    map.step = map.out > 1 ? map.in - 1 : 0;
    map.denominator = std::max(map.out - 1, 1);
  }
}

/// For strided_slice, pad, resize and their backward nodes.
inline AxisMaps axis_maps(const Graph& graph, const Node& node) {
  const bool backward = node.op.ends_with("_backward");
  const Shape& x = (backward ? graph.output(node, 0) : graph.input(node, 0)).shape;
  const Shape& y = (backward ? graph.input(node, 0) : graph.output(node, 0)).shape;
  const auto along = [&](std::size_t axis, std::int64_t in, std::int64_t out) {
    const auto attribute = [&](const char* name) {
      return static_cast<std::int64_t>(node.attributes.at(name).at(axis));
    };
    AxisMap map{.in = static_cast<int>(in), .out = static_cast<int>(out), .backward = backward};
    if (node.op.starts_with("strided_slice")) {
      map.start = attribute("start");
      map.step = attribute("step");
    } else if (node.op.starts_with("pad")) {
      map.start = -attribute("before");
      map.mode = static_cast<AxisMap::Mode>(static_cast<int>(node.number("mode")));
    } else if (axis > 0) {
      set_resize(map, node);
    }
    return map;
  };
  return {along(0, x.c, y.c), along(1, x.h, y.h), along(2, x.w, y.w),
          node.op == "pad" ? node.number("value") : 0};
}

/// Those ops, with their attributes.
inline std::map<std::string, std::vector<std::string>> axis_map_ops() {
  return {{"strided_slice", {"start", "step"}},
          {"pad", {"before", "mode", "value"}},
          {"resize", {"mode", "coordinates"}}};
}

} // namespace bh::plain
