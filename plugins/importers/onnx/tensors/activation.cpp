#include "importers/onnx/tensors/activation.hpp"

#include <algorithm>

namespace bh::importer {
namespace {

/// Stores x's elements in their own order, so that any reshape can be a view.
Activation made_dense(Activation x) {
  Factors factors = x.view.flattened();
  std::erase_if(factors, [](const Factor& factor) { return factor.is_batch(); });
  x.index = x.layers->arranged(x.index, {factors, {}, {}});
  x.view = laid_out(x.view.factors, {dim_range(0, x.rank()), {}, {}});
  return x;
}

/// An exporter that knows the batch size may store a tensor once for each sample.
bool is_alike_along(const Layer& layer, const Factors& factors) {
  return std::ranges::all_of(factors, [&](const Factor& factor) {
    if (!factor.is_stored() || !layer.is_stored()) {
      return factor.is_repeat();
    }
    const Constant& values = layer.values.begin()->second;
    const std::int64_t outer = values.count() / (factor.size * factor.stride);
    return reshaped(values, {outer, factor.size, factor.stride}).is_uniform_along(1);
  });
}

bool has_room_for(const View& view, const View& other) {
  for (std::size_t dim = 0; dim < view.rank(); ++dim) {
    const Factors& own = view.factors[dim];
    const Factors& theirs = other.factors[dim];
    if ((has_repeat(own) && has_stored(theirs)) || (has_batch(theirs) && !has_batch(own))) {
      return false;
    }
  }
  return true;
}

} // namespace

Activation Activation::then(const std::string& kind, std::vector<std::size_t> from,
                            const View& result, Arguments arguments,
                            std::map<std::string, Constant> values) const {
  Layer made{kind, std::move(from), result.extent, std::move(arguments), std::move(values)};
  return {layers, layers->add(std::move(made)), result, type};
}

Activation Activation::then(const std::string& kind, Arguments arguments) const {
  return then(kind, {index}, view, std::move(arguments));
}

Activation lifted(Layers& layers, Constant values) {
  const Sizes dims = values.sizes;
  require(values.count() > 0, "with an empty tensor");
  for (std::size_t dim = 0; dim < dims.size(); ++dim) {
    if (values.strides[dim] == 0 || (!values.origin.trained && values.is_uniform_along(dim))) {
      values.sizes[dim] = 1;
    }
  }
  View view{{values.count(), 1, 1}, {}};
  const Sizes strides = dense_strides(values.sizes);
  for (std::size_t dim = 0; dim < dims.size(); ++dim) {
    view.factors.push_back(factors_of(dims[dim], values.sizes[dim] > 1 ? strides[dim] : 0));
  }
  return {&layers, layers.add_stored(values, view.extent), view, values.type};
}

Activation reshaped(Activation x, const Sizes& dims) {
  require(count_of(dims) == count_of(x.dims()), "to a shape that does not hold the same elements");
  auto factors = regrouped(x.view.flattened(), dims);
  if (!factors) {
    x = made_dense(x);
    factors = regrouped(x.view.flattened(), dims);
  }
  require(factors.has_value(), "across the batch");
  x.view.factors = *factors;
  return x;
}

Activation transposed(Activation x, const Dims& order) {
  x.view.factors = picked(x.view.factors, order);
  return x;
}

Activation expanded(Activation x, const Sizes& dims) {
  const Sizes all = broadcast_sizes(x.dims(), dims);
  std::vector<Factors>& factors = x.view.factors;
  factors.insert(factors.begin(), all.size() - factors.size(), {});
  for (std::size_t dim = 0; dim < all.size(); ++dim) {
    factors[dim] = factors[dim].empty() ? factors_of(all[dim], 0) : factors[dim];
  }
  return x;
}

std::size_t conformed(const Activation& x, const View& target, bool broadcast) {
  require(x.dims() == target.dims(), "of shapes that do not fit each other");
  const Factors places = target.flattened();
  Sizes sizes;
  std::ranges::transform(places, std::back_inserter(sizes), &Factor::size);
  const Activation parts = reshaped(x, sizes);
  Dims order = dim_range(0, places.size());
  std::ranges::sort(order, std::greater(), [&](std::size_t i) { return places[i].stride; });
  std::array<Factors, 3> axes;
  for (const std::size_t i : order) {
    const Factors& part = parts.view.factors[i];
    if (places[i].is_stored()) {
      require(!has_batch(part), "across the batch");
      Factors& axis = axes[target.axis_of(places[i])];
      axis = followed_by(axis, part);
    } else {
      require(part == Factors{places[i]} || is_alike_along(parts.layer(), part),
              "across the batch");
    }
  }
  for (Factors& axis : axes) {
    axis = broadcast && !has_stored(axis) ? Factors() : axis;
  }
  return x.layers->arranged(parts.index, axes);
}

Activation placed(const Activation& x, const Placement& placement) {
  const View view = laid_out(x.view.factors, placement);
  return {x.layers, conformed(x, view), view, x.type};
}

Activation with_channels(const Activation& x, std::size_t dim) {
  x.view.require_within_sample(dim);
  const bool is_so =
      x.view.channel_dim() == dim || (x.view.factors[dim].empty() && x.view.extent[0] == 1);
  return is_so ? x : placed(x, around(dim, x.view.stored_dims()));
}

Activation over_dims(const Activation& x, const Dims& dims, const std::string& kind,
                     const Arguments& arguments) {
  const Dims others = without(dim_range(0, x.rank()), dims);
  const Dims order = followed_by(others, dims);
  const Activation moved = transposed(x, order);
  const Activation rows =
      reshaped(moved, followed_by(picked(x.dims(), others), {count_of(picked(x.dims(), dims))}));
  Dims inverse(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) {
    inverse[order[i]] = i;
  }
  const Activation y = with_channels(rows, others.size()).then(kind, arguments);
  return transposed(reshaped(y, moved.dims()), inverse);
}

View common_view(std::vector<Activation> parts) {
  // A stored tensor takes any layout for nothing. The earlier of two is likely a residual stream.
  std::ranges::sort(parts, {}, [](const Activation& x) {
    return std::tuple(!x.layer().reads_input, !x.view.channel_dim(), x.index);
  });
  std::vector<View> views;
  std::ranges::transform(parts, std::back_inserter(views), &Activation::view);
  for (std::size_t i = 0; i < views.size(); ++i) {
    if (parts[i].layer().reads_input == parts[0].layer().reads_input &&
        std::ranges::all_of(views, std::bind_front(has_room_for, views[i]))) {
      return aligned(views[i]);
    }
  }
  const JointDims joint(views, views[0].rank());
  const auto channels = views[0].channel_dim();
  return laid_out(joint.factors, joint.stored.empty()
                                     ? Placement()
                                     : around(channels.value_or(joint.stored[0]), joint.stored));
}

} // namespace bh::importer
