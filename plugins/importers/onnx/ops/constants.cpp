// Ops that are taken only on shapes and constants.
#include "importers/onnx/ops/rules.hpp"

#include <algorithm>
#include <cmath>

namespace bh::importer {
namespace {

Value literal(Call& call) {
  if (const Attribute* given = call.attribute("value"); given != nullptr && given->tensor) {
    return *given->tensor;
  }
  for (const std::string name : {"value_int", "value_ints", "value_float", "value_floats"}) {
    if (const Attribute* given = call.attribute(name)) {
      const Constant all = name.starts_with("value_int")
                               ? Constant::list(given->integers)
                               : Constant({std::ssize(given->reals)}, given->reals, Type::real);
      return name.ends_with('s') ? all : reshaped(all, {});
    }
  }
  throw Refusal("of a type that is not supported");
}

/// What is made of masks alone may have no layer, and still have a shape.
Sizes shape_of_input(Call& call) {
  if (!call.input(0).is_missing()) {
    return call.dims();
  }
  std::array<Sizes, 2> shapes;
  for (const int value : {0, 1}) {
    std::map<std::string, Value> masks;
    for (const Input& input : call.graph.inputs.all) {
      if (input.kind == Input::Kind::mask) {
        masks[input.name] = expanded(Constant::number(value, input.type), input.view.dims());
      }
    }
    shapes[value] = evaluate(call.graph, call.node.inputs[0], masks).sizes;
  }
  require(shapes[0] == shapes[1], "that depends on a mask's values");
  return shapes[0];
}

Value shape(Call& call) {
  const Sizes dims = shape_of_input(call);
  const auto within = [&](std::int64_t i) {
    return std::clamp<std::int64_t>(i < 0 ? i + std::ssize(dims) : i, 0, std::ssize(dims));
  };
  return Constant::list(picked(
      dims, dim_range(within(call.whole("start", 0)), within(call.whole("end", INT32_MAX)))));
}

Value size(Call& call) {
  return Constant::number(static_cast<double>(count_of(shape_of_input(call))), Type::whole);
}

Value constant_of_shape(Call& call) {
  const Attribute* given = call.attribute("value");
  require(given == nullptr || given->tensor, "with a value of another type");
  return expanded(given != nullptr ? reshaped(*given->tensor, {}) : Constant::number(0),
                  call.constant(0).integers());
}

Value range(Call& call) {
  const double start = call.constant(0).scalar();
  const double step = call.constant(2).scalar();
  const double count = std::ceil((call.constant(1).scalar() - start) / step);
  require(count < 1 << 26, "with a size that is out of range");
  std::vector<double> all(static_cast<std::size_t>(std::max(count, 0.0)));
  for (std::size_t i = 0; i < all.size(); ++i) {
    all[i] = start + static_cast<double>(i) * step;
  }
  return Constant({std::ssize(all)}, all, call.constant(0).type);
}

/// The numbers from 0, along the dimension that is `from_end` before the last.
Constant counting(std::int64_t size, std::size_t from_end) {
  const Dims numbers = dim_range(0, size);
  return {followed_by({size}, Sizes(from_end, 1)), {numbers.begin(), numbers.end()}, Type::whole};
}

Value triangle(Call& call) {
  const Constant& x = call.constant(0);
  require(x.sizes.size() >= 2 && x.count() <= 1 << 30, "on anything but matrices");
  const double diagonal = call.has(1) ? call.constant(1).scalar() : 0;
  const double side = call.whole("upper", 1) != 0 ? 1 : -1;
  return mapped(
      {x, counting(x.sizes.end()[-2], 1), counting(x.sizes.back(), 0)}, x.type,
      [&](const double* in) { return side * (in[2] - in[1] - diagonal) >= 0 ? in[0] : 0; });
}

Value cumulative_sum(Call& call) {
  const Constant& x = call.constant(0);
  const std::size_t dim = place_of(call.constant(1).integers().at(0), x.sizes.size());
  require(call.whole("exclusive", 0) == 0 && call.whole("reverse", 0) == 0,
          "that is exclusive or in reverse");
  std::vector<double> all = x.values();
  const std::int64_t stride = dense_strides(x.sizes)[dim];
  for (std::int64_t i = 0; i < std::ssize(all); ++i) {
    all[i] += i / stride % x.sizes[dim] > 0 ? all[i - stride] : 0;
  }
  return Constant(x.sizes, all, x.type);
}

Value nonzero(Call& call) {
  require(call.dims().size() == 1, "on anything but a list");
  const std::vector<double> all = call.constant(0).values();
  Sizes places;
  for (std::int64_t i = 0; i < std::ssize(all); ++i) {
    places.insert(places.end(), all[i] != 0 ? 1 : 0, i);
  }
  return reshaped(Constant::list(places), {1, std::ssize(places)});
}

/// The slices of the first input that the second's rows of coordinates name.
struct NamedSlices {
  explicit NamedSlices(const Call& call) : dims(call.dims(1)) {
    const Sizes all = call.dims();
    require(!dims.empty() && dims.back() > 0 && dims.back() <= std::ssize(all),
            "with indices of another shape");
    const auto depth = static_cast<std::size_t>(dims.back());
    const Sizes coordinates = call.constant(1).integers();
    rows.resize(coordinates.size() / depth);
    for (std::size_t i = 0; i < coordinates.size(); ++i) {
      rows[i / depth] = rows[i / depth] * all[i % depth] +
                        static_cast<std::int64_t>(place_of(coordinates[i], all[i % depth]));
    }
    const Sizes rest = picked(all, dim_range(depth, all.size()));
    matrix = {count_of(picked(all, dim_range(0, depth))), count_of(rest)};
    dims.pop_back();
    dims = followed_by(dims, rest);
  }

  Sizes dims;   ///< Of all the slices together.
  Sizes matrix; ///< The input, with a row for each slice that could be named.
  Sizes rows;
};

Value gather_nd(Call& call) {
  require(call.whole("batch_dims", 0) == 0, "with batch_dims");
  const NamedSlices slices(call);
  return reshaped(gathered(reshaped(call.constant(0), slices.matrix), 0, slices.rows), slices.dims);
}

Value scatter_nd(Call& call) {
  require(call.text("reduction", "none") == "none", "with a reduction");
  const NamedSlices slices(call);
  require(call.dims(2) == slices.dims, "with updates of another shape");
  std::vector<double> all = call.constant(0).values();
  const std::vector<double> updates = call.constant(2).values();
  const std::int64_t length = slices.matrix[1];
  for (std::int64_t i = 0; i < std::ssize(slices.rows); ++i) {
    std::copy_n(updates.begin() + i * length, length, all.begin() + slices.rows[i] * length);
  }
  return Constant(call.dims(), all, call.constant(0).type);
}

} // namespace

Rules constant_rules() {
  return {{"Constant", {.fold = literal}},
          {"Shape", {.fold = shape, .inputs_by_value = 0}},
          {"Size", {.fold = size, .inputs_by_value = 0}},
          {"ConstantOfShape", {.fold = constant_of_shape}},
          {"Range", {.fold = range}},
          {"Trilu", {.fold = triangle}},
          {"CumSum", {.fold = cumulative_sum}},
          {"NonZero", {.fold = nonzero}},
          {"GatherND", {.fold = gather_nd}},
          {"ScatterND", {.fold = scatter_nd}}};
}

} // namespace bh::importer
