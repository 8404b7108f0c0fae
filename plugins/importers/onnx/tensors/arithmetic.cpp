#include "importers/onnx/tensors/arithmetic.hpp"

#include <algorithm>
#include <cmath>

namespace bh::importer {
namespace {

/// Which axes `dims` make up, if they share none with another dimension.
std::optional<std::array<bool, 3>> whole_axes(const View& view, const Dims& dims) {
  Extent covered{1, 1, 1};
  for (const Factors& factors : picked(view.factors, dims)) {
    for (const Factor& factor : factors) {
      if (!factor.is_stored()) {
        return std::nullopt;
      }
      covered[view.axis_of(factor)] *= factor.size;
    }
  }
  std::array<bool, 3> axes{};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    axes[axis] = covered[axis] > 1;
    if (axes[axis] && covered[axis] != view.extent[axis]) {
      return std::nullopt;
    }
  }
  return axes;
}

/// `view` must be aligned.
View without_axes(const View& view, const Dims& dims, const std::array<bool, 3>& axes) {
  View result = view;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    result.extent[axis] = axes[axis] ? 1 : view.extent[axis];
  }
  for (const std::size_t dim : dims) {
    result.factors[dim].clear();
  }
  for (Factors& factors : result.factors) {
    for (Factor& factor : factors) {
      if (factor.is_stored()) {
        const std::size_t axis = view.axis_of(factor);
        factor.stride = factor.stride / view.stride_of(axis) * result.stride_of(axis);
      }
    }
  }
  return result;
}

/// In stages, since a pool's window is limited.
std::size_t add_maximum(Layers& layers, std::size_t source, const Extent& goal) {
  constexpr std::int64_t most = 256;
  for (Extent extent = layers[source].extent; extent != goal;) {
    const std::int64_t height = std::min(extent[1] / goal[1], most);
    const std::int64_t width = std::min(extent[2] / goal[2], most / height);
    extent = {extent[0], (extent[1] - 1) / height + 1, (extent[2] - 1) / width + 1};
    source = layers.add(
        {"max_pool", {source}, extent, {{"kernel", Sizes{height, width}}, {"ceil_mode", true}}});
  }
  return source;
}

/// The layer that holds a stack of matrices for `matmul`, and whether they are transposed there.
std::pair<std::size_t, bool> as_matrices(const Activation& x, const JointDims& lead) {
  const std::size_t rows = x.rank() - 2;
  const std::size_t columns = x.rank() - 1;
  const bool swapped = x.view.lies_in_channels(rows) && !x.view.lies_in_channels(columns);
  const View view =
      laid_out(followed_by(lead.factors, picked(x.view.factors, {rows, columns})),
               {Dims{swapped ? rows : columns}, lead.stored, Dims{swapped ? columns : rows}});
  return {conformed(x, view), swapped};
}

/// A layer that broadcasts its two inputs, which have the same dimensions.
Activation paired(const std::string& kind, const Activation& a, const Activation& b,
                  Arguments arguments = {}) {
  const View view = common_view({a, b});
  return a.then(kind, {conformed(a, view, true), conformed(b, view, true)}, view,
                std::move(arguments));
}

} // namespace

Activation affine(Activation x, double scale, double shift) {
  // Masks are scaled by the lowest float, which would swallow any other term.
  const auto is_moderate = [](double a, double b) { return std::abs(a) + std::abs(b) < 1e4; };
  if (const Layer& earlier = x.layer();
      earlier.kind == "affine" && is_moderate(scale, shift) &&
      is_moderate(earlier.get<double>("scale"), earlier.get<double>("shift"))) {
    shift += scale * earlier.get<double>("shift");
    scale *= earlier.get<double>("scale");
    x.index = earlier.from[0];
  }
  if (static_cast<float>(scale) == 1 && shift == 0) {
    return x;
  }
  require(!std::isnan(scale) && !std::isnan(shift), "with a constant that is not a number");
  Activation y = x.then("affine", {{"scale", scale}, {"shift", shift}});
  if (const auto levels = x.layer().levels) {
    y.layer().levels = {scale * (*levels)[0] + shift, scale * (*levels)[1] + shift};
  }
  return y;
}

Activation power(const Activation& x, double exponent) {
  return exponent == 1 ? x : x.then("power", {{"exponent", exponent}});
}

std::optional<double> scalar_of(const Activation& x) {
  const Layer& layer = x.layer();
  return layer.kind == "constant" && layer.extent == Extent{1, 1, 1}
             ? std::optional(layer.values.at("value").scalar())
             : std::nullopt;
}

Activation combined(const std::string& kind, Activation a, Activation b) {
  a = expanded(a, b.dims());
  b = expanded(b, a.dims());
  const double sign = kind == "subtract" ? -1 : 1;
  if (const auto number = scalar_of(b)) {
    return kind == "multiply" ? affine(a, *number, 0)
           : kind == "divide" ? affine(a, 1 / *number, 0)
                              : affine(a, 1, sign * *number);
  }
  if (const auto number = scalar_of(a); number && kind != "divide") {
    return kind == "multiply" ? affine(b, *number, 0) : affine(b, sign, *number);
  }
  return paired(kind, a, b);
}

Activation selected(const Activation& test, const Activation& a, const Activation& b) {
  const auto kept = [&](Activation x, bool invert) {
    x = expanded(x, test.dims());
    return scalar_of(x) == 0.0 ? x
                               : paired("where", x, expanded(test, x.dims()), {{"invert", invert}});
  };
  return combined("add", kept(a, false), kept(b, true));
}

Activation reduced(Activation x, const Dims& dims, Reduction how) {
  for (const std::size_t dim : dims) {
    x.view.require_within_sample(dim);
  }
  if (count_of(picked(x.dims(), dims)) == 1) {
    return x;
  }
  View view = aligned(x.view);
  auto axes = whole_axes(view, dims);
  if (!axes || (how == Reduction::max && (*axes)[0])) {
    const Dims kept = without(view.stored_dims(), dims);
    const auto channels = view.channel_dim();
    const Dims first =
        channels && std::ranges::count(kept, *channels) != 0 ? Dims{*channels} : kept;
    view = laid_out(view.factors, {first, without(kept, first), dims});
    axes = {false, false, true};
  }
  const std::size_t source = conformed(x, view);
  const View result = without_axes(view, dims, *axes);
  if (how == Reduction::max) {
    return {x.layers, add_maximum(*x.layers, source, result.extent), result, x.type};
  }
  if (const auto [channels, height, width] = *axes; how == Reduction::mean && !channels) {
    return x.then("mean", {source}, result,
                  {{"over", !width    ? "height"
                            : !height ? "width"
                                      : "both"}});
  }
  return x.then("reduce", {source}, result,
                {{"to", sizes_of(result.extent)}, {"by", how == Reduction::sum ? "sum" : "mean"}});
}

Activation matmul(Activation a, Activation b) {
  const Sizes lead_sizes = broadcast_sizes(picked(a.dims(), dim_range(0, a.rank() - 2)),
                                           picked(b.dims(), dim_range(0, b.rank() - 2)));
  a = expanded(a, followed_by(lead_sizes, {1, 1}));
  b = expanded(b, followed_by(lead_sizes, {1, 1}));
  const std::size_t rows = lead_sizes.size();
  const std::size_t columns = rows + 1;
  require(a.dims()[columns] == b.dims()[rows], "of shapes that do not fit each other");
  a.view.require_within_sample(columns);
  b.view.require_within_sample(rows);
  const JointDims lead({a.view, b.view}, rows);
  const View result =
      laid_out(followed_by(lead.factors, {a.view.factors[rows], b.view.factors[columns]}),
               {Dims{columns}, lead.stored, Dims{rows}});
  require(std::ranges::count_if(result.factors, has_batch) < 2, "across the batch");
  const auto [left, transpose_a] = as_matrices(a, lead);
  const auto [right, transpose_b] = as_matrices(b, lead);
  return a.then("matmul", {left, right}, result,
                {{"transpose_a", transpose_a}, {"transpose_b", transpose_b}});
}

Activation linear(Activation x, Constant weight) {
  const std::size_t last = x.rank() - 1;
  const std::int64_t out = weight.sizes[0];
  require(weight.sizes[1] == x.dims()[last], "whose weights do not fit its input");
  x.view.require_within_sample(last);
  const Factors own = merged(x.view.factors[last]);
  const bool flattens = !has_repeat(own) && without(x.view.stored_dims(), {last}).empty();
  Sizes filter{out, weight.sizes[1], 1, 1};
  if (flattens) {
    // The weights follow the layer's order, so that a channels-last Flatten costs no copy.
    Sizes sizes{out};
    std::ranges::transform(own, std::back_inserter(sizes), &Factor::size);
    Dims order = dim_range(1, sizes.size());
    std::ranges::sort(order, std::greater(), [&](std::size_t i) { return own[i - 1].stride; });
    weight = transposed(reshaped(weight, sizes), followed_by({0}, order));
    filter = followed_by({out}, sizes_of(x.view.extent));
    x.view.extent = {1, 1, 1};
  } else {
    x = with_channels(x, last);
  }
  x.view.extent[0] = out;
  x.view.factors[last] = factors_of(out, x.view.stride_of(0));
  return x.then("linear", {x.index}, x.view, {{"out", out}, {"bias", false}, {"flatten", flattens}},
                {{"weight", reshaped(weight, filter)}});
}

} // namespace bh::importer
