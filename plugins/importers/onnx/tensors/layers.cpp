#include "importers/onnx/tensors/layers.hpp"

#include <algorithm>

namespace bh::importer {
namespace {

Extent extent_of(const std::array<Factors, 3>& axes) {
  return {size_of(axes[0]), size_of(axes[1]), size_of(axes[2])};
}

Factors in_order(const std::array<Factors, 3>& axes) {
  return merged(followed_by(followed_by(axes[0], axes[1]), axes[2]));
}

Constant rearranged(const Constant& values, const Factors& factors) {
  Constant result = reshaped(values, {values.count()});
  const std::int64_t step = result.strides[0];
  result.sizes.clear();
  result.strides.clear();
  for (const Factor& factor : factors) {
    result.sizes.push_back(factor.size);
    result.strides.push_back(factor.stride * step);
  }
  return result;
}

Layer permutation(std::size_t source, const Factors& factors, const Extent& extent) {
  require(factors.size() <= 8, "that reorders more than 8 axes");
  Sizes shape(factors.size());
  Sizes order;
  for (const Factor& factor : factors) {
    order.push_back(std::ranges::count_if(
        factors, [&](const Factor& other) { return other.stride > factor.stride; }));
    shape[order.back()] = factor.size;
  }
  return {
      "permute", {source}, extent, {{"shape", shape}, {"order", order}, {"to", sizes_of(extent)}}};
}

} // namespace

std::size_t Layers::add(Layer layer) {
  count_of(sizes_of(layer.extent));
  const bool moves = layer.kind == "reshape" || layer.kind == "permute" || layer.kind == "expand" ||
                     layer.kind == "slice";
  layer.name = (moves || layer.is_stored()) && !scope.empty() ? scope + "." + layer.kind : scope;
  layer.reads_input = layer.kind == "input";
  layer.reads_weights = layer.values.contains("weight");
  for (const std::size_t source : layer.from) {
    require(!all_[source].holds_indices || layer.kind == "embedding" || layer.kind == "attention",
            "on tokens");
    layer.reads_input |= all_[source].reads_input;
    layer.reads_weights |= all_[source].reads_weights;
    layer.levels = moves ? all_[source].levels : layer.levels;
  }
  if (layer.values.empty() && !layer.from.empty() && layer.kind != "dropout") {
    const auto [found, fresh] =
        known_.try_emplace({layer.kind, layer.from, layer.arguments}, all_.size());
    if (!fresh) {
      return found->second;
    }
  }
  all_.push_back(std::move(layer));
  return all_.size() - 1;
}

std::size_t Layers::add_stored(const Constant& values, const Extent& extent) {
  const bool trained = values.origin.trained;
  return add({trained ? "parameter" : "constant",
              {},
              extent,
              {{"shape", sizes_of(extent)}},
              {{trained ? "weight" : "value", values}}});
}

std::size_t Layers::arranged(std::size_t source, const std::array<Factors, 3>& axes) {
  const Layer& layer = all_[source];
  const Extent extent = extent_of(axes);
  const Factors factors = in_order(axes);
  if (has_repeat(factors) && layer.kind != "constant") {
    return with_repeats(source, axes);
  }
  if (extent == layer.extent && factors.size() <= 1 && !has_repeat(factors)) {
    return source;
  }
  if (layer.is_stored()) {
    return add_stored(rearranged(layer.values.begin()->second, factors), extent);
  }
  return add(factors.size() <= 1 ? Layer{"reshape", {source}, extent, {{"to", sizes_of(extent)}}}
                                 : permutation(source, factors, extent));
}

std::size_t Layers::with_repeats(std::size_t source, std::array<Factors, 3> axes) {
  const auto grown = [&](const std::array<Factors, 3>& parts, const Extent& extent) {
    return add({"expand", {arranged(source, parts)}, extent, {{"to", sizes_of(extent)}}});
  };
  std::array<Factors, 3> stored = axes;
  bool mixed = false;
  for (Factors& factors : stored) {
    mixed |= has_repeat(factors) && has_stored(factors);
    std::erase_if(factors, [](const Factor& factor) { return factor.is_repeat(); });
  }
  if (!mixed) {
    return grown(stored, extent_of(axes));
  }
  // Only a whole axis can grow, so the copies lie along the width of a flat layer at first.
  const std::int64_t count = size_of(in_order(stored));
  std::int64_t stored_stride = size_of(in_order(axes));
  std::int64_t repeat_stride = stored_stride / count;
  const std::size_t wide = grown({in_order(stored), {}, {}}, {count, 1, repeat_stride});
  for (Factors& factors : axes) {
    for (Factor& factor : factors) {
      factor.stride = (factor.is_repeat() ? repeat_stride : stored_stride) /= factor.size;
    }
  }
  return arranged(wide, axes);
}

std::map<std::size_t, int> Layers::needed_for(const std::vector<std::size_t>& outputs) const {
  std::map<std::size_t, int> readers;
  for (const std::size_t output : outputs) {
    ++readers[output];
  }
  for (std::size_t i = all_.size(); i-- > 0;) {
    for (const std::size_t source : readers.contains(i) ? all_[i].from : Dims()) {
      ++readers[source];
    }
  }
  return readers;
}

} // namespace bh::importer
