#include "ops/families.hpp"

#include <numeric>

namespace bh::host::ops {
namespace {

/// A max pool also gives the place of each maximum in its window, as a byte.
std::int32_t add_pool(Layer& layer, const std::string& op, const Shape& y, Pair window,
                      Attributes attributes = {}) {
  const std::int32_t result = layer.add_node(op, layer.inputs, y, std::move(attributes));
  if (op.ends_with("max_pool")) {
    if (window.h * window.w > 256) {
      layer.fail("a max pool's window may hold 256 values at most.");
    }
    layer.add_output({".argmax", y, BH_U8});
  }
  return result;
}

Attributes pool_attributes(Pair kernel, Pair stride, Pair pad) {
  return {{"kernel", attribute(kernel)}, {"stride", attribute(stride)}, {"pad", attribute(pad)}};
}

/// Windows side by side, without padding.
std::int32_t add_tiled_pool(Layer& layer, const std::string& op, Pair window) {
  return add_pool(layer, op, layer.slide(window, window, {}), window,
                  pool_attributes(window, window, {}));
}

/// The rarer attributes are given only where they change the result, since fewer backends know
/// them.
std::int32_t build_sliding_pool(Layer& layer) {
  const Pair kernel = layer.pair("kernel");
  const Pair stride = layer.pair("stride");
  const Pair pad = layer.pair("pad");
  const Pair end = layer.pair("pad_end");
  if (2 * std::max(pad.h, end.h) > kernel.h || 2 * std::max(pad.w, end.w) > kernel.w) {
    layer.fail("the padding may be half of the kernel at most.");
  }
  Attributes attributes = pool_attributes(kernel, stride, pad);
  if (attribute(end) != attribute(pad)) {
    attributes["pad_end"] = attribute(end);
  }
  Shape y = layer.slide({kernel.h + pad.h - end.h, kernel.w + pad.w - end.w}, stride, pad);
  const Shape x = layer.input_shape();
  for (const auto& [size, side] : {std::pair{&Shape::h, &Pair::h}, {&Shape::w, &Pair::w}}) {
    const std::int64_t next_start = y.*size * stride.*side - pad.*side;
    const bool covered = next_start - stride.*side + kernel.*side == x.*size + end.*side;
    if (layer.number("ceil_mode") != 0 && !covered && next_start < x.*size) {
      ++(y.*size);
      attributes["ceil_mode"] = {1};
    }
  }
  if (layer.def.name == "avg_pool" && layer.number("count_pad") == 0 &&
      pad.h + pad.w + end.h + end.w > 0) {
    attributes["count_pad"] = {0};
  }
  return add_pool(layer, layer.def.name, y, kernel, attributes);
}

/// Where the windows come out even, this is the plain pool, which more backends know.
std::int32_t build_adaptive_pool(Layer& layer) {
  const Shape x = layer.input_shape();
  const Pair size = layer.pair("size");
  const auto widest = [](std::int64_t in, std::int64_t out) {
    return (in + 2 * out - std::gcd(in, out) - 1) / out;
  };
  const Pair window{widest(x.h, size.h), widest(x.w, size.w)};
  const std::string& op = layer.def.name;
  return x.h % size.h == 0 && x.w % size.w == 0
             ? add_tiled_pool(layer, op.substr(op.find('_') + 1), window)
             : add_pool(layer, op, {x.n, x.c, size.h, size.w}, window);
}

std::int32_t build_mean(Layer& layer) {
  const Shape x = layer.input_shape();
  const double over = layer.def.arguments.empty() ? 2 : layer.number("over");
  const Pair window{over == 1 ? 1 : x.h, over == 0 ? 1 : x.w};
  return add_tiled_pool(layer, "avg_pool", window);
}

OpDef pool(const std::string& name) {
  OpDef def{.name = name,
            .about = "`size` is the output's",
            .arguments = {{"size", Type::pair}},
            .build = build_adaptive_pool,
            .gradient = gradient_from_dy,
            .samples = {name + ": {size: [5, 3]}"}};
  Names attributes;
  if (!name.starts_with("adaptive")) {
    attributes = {"kernel", "stride", "pad", "pad_end", "ceil_mode"};
    def.about = name == "max_pool" ? "Its window holds up to 256 values"
                                   : "With `count_pad`, padding counts as zeros";
    def.arguments = {{"kernel", Type::pair},
                     {.name = "stride", .type = Type::pair, .same_as = "kernel"},
                     {"pad", Type::pair, 0, 0},
                     {.name = "pad_end", .type = Type::pair, .least = 0, .same_as = "pad"},
                     {"ceil_mode", Type::flag, false}};
    def.build = build_sliding_pool;
    def.samples = {
        name + ": {kernel: [3, 5], stride: [1, 2], pad: [1, 2]}",
        name + ": {kernel: [5, 3], stride: [2, 1], pad: [2, 1]}",
        name + ": {kernel: [2, 3], stride: [1, 2]}, " + name + ": {kernel: 2}",
        name + ": {kernel: [4, 3], stride: [3, 2], pad: [1, 0], pad_end: [0, 1], ceil_mode: true}"};
    if (name == "avg_pool") {
      attributes.emplace_back("count_pad");
      def.arguments.push_back({"count_pad", Type::flag, true});
      def.samples.emplace_back(
          "avg_pool: {kernel: 4, stride: 2, pad: 1, ceil_mode: true, count_pad: false}");
    }
  }
  def.nodes = {{name, "x", "y", attributes, passes_offset},
               {name + "_backward", "dy", "dx", attributes}};
  if (name.ends_with("max_pool")) {
    def.gradient = gradient_from_output;
    def.nodes = {{name, "x", "y, argmax", attributes, selects | passes_offset},
                 {name + "_backward", "dy, argmax", "dx", attributes}};
  }
  return def;
}

} // namespace

std::vector<OpDef> pools() {
  return {pool("max_pool"),
          pool("avg_pool"),
          pool("adaptive_max_pool"),
          pool("adaptive_avg_pool"),
          {.name = "global_avg_pool", .build = build_mean, .samples = {"global_avg_pool"}},
          {.name = "mean",
           .arguments = {{"over", Type::choice, 2, 0, 2, {"height", "width", "both"}}},
           .build = build_mean,
           .samples = {"mean: {over: width}"}}};
}

} // namespace bh::host::ops
