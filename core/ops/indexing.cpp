// Ops that join, cut, pad or resample along the axes of a sample.
#include "ops/families.hpp"

#include <fmt/format.h>

namespace bh::host::ops {
namespace {

std::vector<double> triple(const Shape& shape) {
  return {static_cast<double>(shape.c), static_cast<double>(shape.h), static_cast<double>(shape.w)};
}

std::int32_t build_concat(Layer& layer) {
  layer.match_batches();
  const double axis = layer.number("axis");
  Shape y = layer.input_shape();
  for (std::size_t i = 1; i < layer.inputs.size(); ++i) {
    Shape part = layer.input_shape(i);
    size_along(part, axis) = size_along(y, axis) += size_along(part, axis);
    if (part != y) {
      layer.fail(
          fmt::format("cannot join {} ({}) and {} ({}).", layer.graph.tensors[layer.inputs[0]].name,
                      to_string(layer.input_shape()), layer.graph.tensors[layer.inputs[i]].name,
                      to_string(layer.input_shape(i))));
    }
  }
  return axis == 0 ? layer.add_node("concat", layer.inputs, y)
                   : layer.add_node("spatial_concat", layer.inputs, y, {{"axis", {axis}}});
}

void concat_gradient(Backward& backward, const Node& node, std::int32_t dy) {
  const double axis = node.op == "concat" ? 0 : node.number("axis");
  Shape start{1, 0, 0, 0};
  for (const std::int32_t part : node.inputs) {
    if (axis == 0) {
      backward.emit("slice", {dy}, {part}, {{"offset", {static_cast<double>(start.c)}}});
    } else {
      backward.emit("strided_slice", {dy}, {part}, {{"start", triple(start)}, {"step", {1, 1, 1}}});
    }
    Shape shape = backward.shape(part);
    size_along(start, axis) += size_along(shape, axis);
  }
}

std::int32_t build_slice(Layer& layer) {
  const double axis = layer.number("axis");
  Shape y = layer.input_shape();
  Shape start{1, 0, 0, 0};
  Shape step;
  const std::int64_t available = size_along(y, axis);
  const std::int64_t first = size_along(start, axis) = layer.size("start");
  const std::int64_t stride = size_along(step, axis) = layer.size("step");
  const std::int64_t last = first + ((size_along(y, axis) = layer.size("size")) - 1) * stride;
  if (stride == 0 || std::max(first, last) >= available || last < 0) {
    layer.fail(fmt::format("cannot take the elements {} to {} of {} in steps of {}.", first, last,
                           available, stride));
  }
  return layer.add_node("strided_slice", layer.inputs, y,
                        {{"start", triple(start)}, {"step", triple(step)}});
}

std::int32_t build_pad(Layer& layer) {
  const Shape before = layer.shape("before");
  const Shape after = layer.shape("after");
  const double mode = layer.number("mode");
  Shape y = layer.input_shape();
  for (const auto size : {&Shape::c, &Shape::h, &Shape::w}) {
    if (mode == 1 && std::max(before.*size, after.*size) >= y.*size) {
      layer.fail("reflected padding must be smaller than the input.");
    }
    y.*size += before.*size + after.*size;
  }
  return layer.add_node(
      "pad", layer.inputs, y,
      {{"before", triple(before)}, {"mode", {mode}}, {"value", {layer.number("value")}}});
}

std::int32_t build_resize(Layer& layer) {
  if (layer.has("size") == layer.has("scale")) {
    layer.fail("it needs either size or scale.");
  }
  Shape y = layer.input_shape();
  const Pair given = layer.pair(layer.has("size") ? "size" : "scale");
  y.h = layer.has("size") ? given.h : y.h * given.h;
  y.w = layer.has("size") ? given.w : y.w * given.w;
  const double mode = layer.number("mode");
  // PyTorch's own: asymmetric for nearest, and half_pixel for bilinear.
  const double coordinates = layer.has("coordinates") ? layer.number("coordinates") : mode;
  if (mode == 0 && coordinates == 2) {
    layer.fail("align_corners needs the mode bilinear.");
  }
  if (std::max(y.h, y.w) > 1 << 24) {
    layer.fail(fmt::format("its output would have {}x{} pixels.", y.h, y.w));
  }
  return layer.add_node("resize", layer.inputs, y,
                        {{"mode", {mode}}, {"coordinates", {coordinates}}});
}

/// A linear map of its one input, whose backward node needs nothing but dy.
OpDef linear_map(OpDef def, const std::string& op, const Names& attributes, unsigned traits) {
  def.gradient = gradient_from_dy;
  def.nodes = {{op, "x", "y", attributes, traits}, {op + "_backward", "dy", "dx", attributes}};
  return def;
}

} // namespace

std::vector<OpDef> indexing() {
  return {
      {.name = "concat",
       .arguments = {axis_argument()},
       .least_inputs = 2,
       .most_inputs = any_number,
       .build = build_concat,
       .gradient = concat_gradient,
       .nodes = {{"concat", "two tensors or more", "their channels, joined", {}, selects | minor},
                 {"slice",
                  "x",
                  "the output's count of channels, from `offset`",
                  {"offset"},
                  selects | minor},
                 {"spatial_concat",
                  "two tensors or more",
                  "joined along the height (`axis` 1) or the width (2)",
                  {"axis"},
                  selects}},
       .samples =
           {"conv: {name: b, out: 2, kernel: 1}, concat: {from: [b, input, b]}",
            "parameter: {name: b, shape: [in, in_h, 1]}, concat: {from: [b, input], axis: width}",
            "mean: {name: b, over: height}, concat: {from: [input, b], axis: height}"}},
      linear_map(
          {.name = "slice",
           .about = "`size` elements along `axis`. A negative `step` goes backwards",
           .arguments = {{"size"},
                         {"start", Type::size, 0, 0},
                         {"step", Type::size, 1, -(1 << 24)},
                         axis_argument()},
           .build = build_slice,
           .samples = {"slice: {start: in / 3, size: (in + 1) / 2}, slice: {axis: height, start: "
                       "1, step: 3, size: 4}, slice: {axis: width, start: 9, step: -2, size: 5}"}},
          "strided_slice", {"start", "step"}, selects),
      linear_map(
          {.name = "pad",
           .about = "`before` and `after` are `[channels, height, width]`",
           .arguments = {{"before", Type::shape, 0, 0},
                         {.name = "after", .type = Type::shape, .least = 0, .same_as = "before"},
                         choice("mode", {"constant", "reflect", "edge", "wrap"}),
                         real("value", 0)},
           .build = build_pad,
           .samples = {"pad: {before: [1, 0, 2], after: [2, 1, 0], value: 0.5}",
                       "pad: {before: [0, 2, 1], after: [0, 1, 3], mode: reflect}, pad: {before: "
                       "[0, 1, 2], mode: edge}, pad: {after: [0, 2, 1], mode: wrap}"}},
          "pad", {"before", "mode", "value"}, 0),
      linear_map(
          {.name = "resize",
           .about = "To `size`, or by the whole factor `scale`. The default `coordinates` are "
                    "PyTorch's: asymmetric for nearest, and half_pixel for bilinear",
           .arguments = {optional("size", Type::pair),
                         optional("scale", Type::pair),
                         choice("mode", {"nearest", "bilinear"}),
                         {.name = "coordinates",
                          .type = Type::choice,
                          .choices = {"asymmetric", "half_pixel", "align_corners"},
                          .optional = true}},
           .build = build_resize,
           .samples = {"resize: {size: [5, 7], coordinates: half_pixel}, resize: {scale: [2, 3]}",
                       "resize: {size: [17, 6], mode: bilinear}, resize: {size: [7, 9], mode: "
                       "bilinear, coordinates: align_corners}",
                       "resize: {size: [8, 15], mode: bilinear, coordinates: asymmetric}"}},
          "resize", {"mode", "coordinates"}, passes_offset)};
}

} // namespace bh::host::ops
