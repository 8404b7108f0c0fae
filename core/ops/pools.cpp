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

std::int32_t add_sliding_pool(Layer& layer, const std::string& op, Pair kernel, Pair stride,
                              Pair pad = {}) {
  if (2 * pad.h > kernel.h || 2 * pad.w > kernel.w) {
    layer.fail("the padding may be half of the kernel at most.");
  }
  return add_pool(
      layer, op, layer.slide(kernel, stride, pad), kernel,
      {{"kernel", attribute(kernel)}, {"stride", attribute(stride)}, {"pad", attribute(pad)}});
}

std::int32_t build_sliding_pool(Layer& layer) {
  const Pair kernel = layer.pair("kernel");
  const Pair stride = layer.pair("stride");
  return add_sliding_pool(layer, layer.def.name, kernel, stride, layer.pair("pad"));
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
             ? add_sliding_pool(layer, op.substr(op.find('_') + 1), window, window)
             : add_pool(layer, op, {x.n, x.c, size.h, size.w}, window);
}

std::int32_t build_mean(Layer& layer) {
  const Shape x = layer.input_shape();
  const double over = layer.def.arguments.empty() ? 2 : layer.number("over");
  const Pair window{over == 1 ? 1 : x.h, over == 0 ? 1 : x.w};
  return add_sliding_pool(layer, "avg_pool", window, window);
}

void average_gradient(Backward& backward, const Node& node, std::int32_t dy) {
  backward.emit(node.op + "_backward", {dy}, node.inputs, node.attributes);
}

OpDef pool(const std::string& name) {
  OpDef def{.name = name,
            .about = "`size` is the output's",
            .arguments = {{"size", Type::pair}},
            .build = build_adaptive_pool,
            .gradient = average_gradient,
            .samples = {name + ": {size: [5, 3]}"}};
  Names attributes;
  if (!name.starts_with("adaptive")) {
    attributes = {"kernel", "stride", "pad"};
    def.about =
        name == "max_pool" ? "Its window holds up to 256 values" : "Padding counts as zeros";
    def.arguments = {{"kernel", Type::pair},
                     {.name = "stride", .type = Type::pair, .same_as = "kernel"},
                     {"pad", Type::pair, 0, 0}};
    def.build = build_sliding_pool;
    def.samples = {name + ": {kernel: [3, 5], stride: [1, 2], pad: [1, 2]}",
                   name + ": {kernel: [5, 3], stride: [2, 1], pad: [2, 1]}",
                   name + ": {kernel: [2, 3], stride: [1, 2]}, " + name + ": {kernel: 2}"};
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
