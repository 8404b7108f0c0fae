#include "importers/onnx/tensors/indexing.hpp"

#include "importers/onnx/tensors/arithmetic.hpp"

#include <algorithm>

namespace bh::importer {
namespace {

std::string axis_name(std::size_t axis) { return std::array{"channels", "height", "width"}[axis]; }

} // namespace

Activation sliced(const Activation& x, std::size_t dim, std::int64_t start, std::int64_t count,
                  std::int64_t step) {
  step = count > 1 ? step : 1;
  if (count == x.dims()[dim] && step == 1) {
    return x;
  }
  const Cut cut(x.view, dim, step != 1);
  return x.then("slice", {conformed(x, cut.view)}, cut.with_size(count),
                {{"axis", axis_name(cut.axis)},
                 {"start", start * cut.unit},
                 {"size", count * cut.unit},
                 {"step", step}});
}

Activation gathered(const Activation& x, std::size_t dim, const Sizes& indices) {
  constexpr std::size_t most_slices = 8;
  std::vector<Activation> runs;
  for (std::size_t first = 0, end = 0; first < indices.size(); first = end) {
    const std::int64_t step = first + 1 < indices.size() ? indices[first + 1] - indices[first] : 0;
    for (end = first + 1;
         end < indices.size() && step != 0 && indices[end] - indices[end - 1] == step;) {
      ++end;
    }
    runs.push_back(sliced(x, dim, indices[first], static_cast<std::int64_t>(end - first), step));
    if (runs.size() > most_slices) {
      const Sizes dims{std::ssize(indices), x.dims()[dim]};
      require(count_of(dims) <= 1 << 26, "with so many indices");
      std::vector<float> one_hot(count_of(dims));
      for (std::int64_t i = 0; i < dims[0]; ++i) {
        one_hot[i * dims[1] + indices[i]] = 1;
      }
      return mixed_along(x, dim, Constant(dims, std::move(one_hot)));
    }
  }
  require(!runs.empty(), "with an empty tensor");
  return joined(runs, dim);
}

Activation joined(const std::vector<Activation>& parts, std::size_t dim) {
  if (parts.size() == 1) {
    return parts[0];
  }
  const Activation& main = *std::ranges::max_element(parts, {}, [&](const Activation& part) {
    return std::pair(part.layer().reads_input, part.dims()[dim]);
  });
  std::vector<View> views{main.view};
  std::ranges::transform(parts, std::back_inserter(views), &Activation::view);
  View view = main.view;
  if (has_repeat(view.flattened())) {
    const JointDims joint(views, view.rank());
    view = laid_out(joint.factors, around(view.channel_dim().value_or(dim), joint.stored));
  }
  const Cut cut(view, dim, false);
  std::vector<std::size_t> from;
  std::int64_t total = 0;
  for (const Activation& part : parts) {
    from.push_back(conformed(part, cut.with_size(part.dims()[dim])));
    total += part.dims()[dim];
  }
  return main.then("concat", from, cut.with_size(total), {{"axis", axis_name(cut.axis)}});
}

Activation padded(Activation x, std::size_t dim, std::int64_t before, std::int64_t after,
                  const std::string& mode, double value) {
  constexpr std::int64_t none = 0;
  const std::int64_t size = x.dims()[dim] + std::min(before, none) + std::min(after, none);
  require(size > 0 && std::max(before, after) < 1 << 24, "with a size that is out of range");
  x = sliced(x, dim, std::max(-before, none), size);
  before = std::max(before, none);
  after = std::max(after, none);
  if (before + after == 0) {
    return x;
  }
  require(mode != "reflect" || std::max(before, after) < size, "that reflects more than its input");
  const Cut cut(x.view, dim, mode != "constant");
  std::size_t source = conformed(x, cut.view);
  Sizes front(3);
  Sizes back(3);
  // One layer pads several axes.
  if (const Layer& earlier = (*x.layers)[source];
      earlier.kind == "pad" && earlier.get<std::string>("mode") == mode &&
      earlier.get<double>("value") == value &&
      earlier.extent[cut.axis] == (*x.layers)[earlier.from[0]].extent[cut.axis]) {
    front = earlier.get<Sizes>("before");
    back = earlier.get<Sizes>("after");
    source = earlier.from[0];
  }
  front[cut.axis] = before * cut.unit;
  back[cut.axis] = after * cut.unit;
  return x.then("pad", {source}, cut.with_size(size + before + after),
                {{"before", front}, {"after", back}, {"mode", mode}, {"value", value}});
}

Activation mixed_along(const Activation& x, std::size_t dim, const Constant& weights) {
  Dims order = dim_range(0, x.rank());
  std::swap(order[dim], order.back());
  const Activation moved = transposed(x, order);
  Sizes dims = moved.dims();
  const Activation rows = reshaped(moved, {count_of(dims) / dims.back(), dims.back()});
  dims.back() = weights.sizes[0];
  const Activation y = matmul(rows, lifted(*x.layers, transposed(weights, {1, 0})));
  return transposed(reshaped(y, dims), order);
}

} // namespace bh::importer
