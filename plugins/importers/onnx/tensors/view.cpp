#include "importers/onnx/tensors/view.hpp"

#include <algorithm>

namespace bh::importer {

Factors factors_of(std::int64_t size, std::int64_t stride) {
  require(size > 0, "with an empty tensor");
  return size > 1 ? Factors{{size, stride}} : Factors{};
}

std::int64_t size_of(const Factors& factors) {
  Sizes sizes;
  std::ranges::transform(factors, std::back_inserter(sizes), &Factor::size);
  return count_of(sizes);
}

bool has_batch(const Factors& factors) { return std::ranges::any_of(factors, &Factor::is_batch); }
bool has_repeat(const Factors& factors) { return std::ranges::any_of(factors, &Factor::is_repeat); }
bool has_stored(const Factors& factors) { return std::ranges::any_of(factors, &Factor::is_stored); }

Sizes View::dims() const {
  Sizes sizes;
  std::ranges::transform(factors, std::back_inserter(sizes), size_of);
  return sizes;
}

Factors View::flattened() const {
  Factors all;
  for (const Factors& some : factors) {
    all = followed_by(all, some);
  }
  return all;
}

std::int64_t View::stride_of(std::size_t axis) const {
  return axis == 0 ? extent[1] * extent[2] : axis == 1 ? extent[2] : 1;
}

std::size_t View::axis_of(const Factor& stored) const {
  return stored.stride >= stride_of(0) ? 0 : stored.stride >= stride_of(1) ? 1 : 2;
}

std::optional<std::size_t> View::channel_dim() const {
  for (std::size_t dim = 0; dim < rank(); ++dim) {
    if (merged(factors[dim]) == Factors{{extent[0], stride_of(0)}}) {
      return dim;
    }
  }
  return std::nullopt;
}

bool View::lies_in_channels(std::size_t dim) const {
  return has_stored(factors[dim]) && std::ranges::none_of(factors[dim], [&](const Factor& factor) {
           return factor.is_stored() && axis_of(factor) != 0;
         });
}

Dims View::stored_dims() const { return JointDims({*this}, rank()).stored; }

void View::require_within_sample(std::size_t dim) const {
  require(!has_batch(factors.at(dim)), "across the batch");
}

Factors merged(const Factors& factors) {
  Factors all;
  for (const Factor& factor : factors) {
    if (!all.empty() && !factor.is_batch() && all.back().stride == factor.stride * factor.size) {
      all.back() = {all.back().size * factor.size, factor.stride};
    } else {
      all.push_back(factor);
    }
  }
  return all;
}

std::optional<std::vector<Factors>> regrouped(const Factors& factors, const Sizes& dims) {
  Factors rest = merged(factors);
  std::vector<Factors> groups(dims.size());
  auto next = rest.begin();
  for (std::size_t dim = 0; dim < dims.size(); ++dim) {
    for (std::int64_t wanted = dims[dim]; wanted > 1; wanted /= groups[dim].back().size) {
      if (wanted % next->size == 0) {
        groups[dim].push_back(*next++);
      } else if (next->size % wanted == 0 && !next->is_batch()) {
        next->size /= wanted;
        groups[dim].push_back({wanted, next->stride * next->size});
      } else {
        return std::nullopt;
      }
    }
  }
  return groups;
}

View aligned(View view) {
  std::ranges::transform(view.factors, view.factors.begin(), merged);
  View result = view;
  for (Factors& factors : result.factors) {
    Factors split;
    for (Factor factor : factors) {
      for (const std::int64_t border : {view.stride_of(0), view.stride_of(1)}) {
        const std::int64_t end = factor.stride * factor.size;
        if (factor.stride >= border || end <= border) {
          continue;
        }
        if (border % factor.stride != 0 || end % border != 0) {
          view.extent = {view.extent[0] * view.stride_of(0), 1, 1};
          return view;
        }
        split.push_back({end / border, border});
        factor.size = border / factor.stride;
      }
      split.push_back(factor);
    }
    factors = split;
  }
  return result;
}

View laid_out(std::vector<Factors> factors, const Placement& placement) {
  View view;
  Dims unplaced = dim_range(0, factors.size());
  std::int64_t stride = 1;
  for (std::size_t axis = 3; axis-- > 0;) {
    const std::int64_t first_stride = stride;
    for (auto dim = placement[axis].rbegin(); dim != placement[axis].rend(); ++dim) {
      for (auto factor = factors[*dim].rbegin(); factor != factors[*dim].rend(); ++factor) {
        if (!factor->is_batch()) {
          factor->stride = stride;
          stride = count_of({stride, factor->size});
        }
      }
      factors[*dim] = merged(factors[*dim]);
    }
    view.extent[axis] = stride / first_stride;
    unplaced = without(unplaced, placement[axis]);
  }
  for (const std::size_t dim : unplaced) {
    require(!has_stored(factors[dim]), "on several images of each sample");
  }
  view.factors = std::move(factors);
  return view;
}

Placement around(std::size_t dim, const Dims& others) {
  Placement placement{Dims{dim}, without(others, {dim}), {}};
  if (!placement[1].empty()) {
    placement[2] = {placement[1].back()};
    placement[1].pop_back();
  }
  return placement;
}

JointDims::JointDims(const std::vector<View>& views, std::size_t count) {
  const auto merit = [](const Factors& some) {
    return std::pair(has_batch(some), !has_repeat(some));
  };
  for (std::size_t dim = 0; dim < count; ++dim) {
    Factors best = views[0].factors[dim];
    bool is_stored = false;
    for (const View& view : views) {
      best = merit(view.factors[dim]) > merit(best) ? view.factors[dim] : best;
      is_stored |= has_stored(view.factors[dim]);
    }
    factors.push_back(best);
    if (is_stored) {
      stored.push_back(dim);
    }
  }
}

Cut::Cut(const View& given, std::size_t along, bool alone) : view(aligned(given)), dim(along) {
  given.require_within_sample(dim);
  if (find_axis(alone)) {
    return;
  }
  Placement placement = around(dim, given.stored_dims());
  axis = 0;
  unit = 1;
  if (const auto channels = given.channel_dim(); channels && *channels != dim) {
    const Dims others = without(given.stored_dims(), {dim, *channels});
    axis = others.size() == 1 && others[0] > dim ? 1 : 2;
    placement = {Dims{*channels}, others, others};
    placement[axis] = {dim};
  }
  view = laid_out(given.factors, placement);
}

bool Cut::find_axis(bool alone) {
  const Factors& own = view.factors[dim];
  if (own.empty()) {
    axis = view.extent[0] == 1 ? 0 : view.extent[2] == 1 ? 2 : view.extent[1] == 1 ? 1 : 0;
    unit = view.extent[axis];
  } else if (own.size() == 1 && own[0].is_stored()) {
    axis = view.axis_of(own[0]);
    unit = own[0].stride / view.stride_of(axis);
  } else {
    return false;
  }
  return unit * size_of(own) == view.extent[axis] && (!alone || unit == 1);
}

View Cut::with_size(std::int64_t size) const {
  const std::int64_t before = size_of(view.factors[dim]);
  const std::int64_t stride = unit * view.stride_of(axis);
  count_of({view.extent[0] * view.stride_of(0) / before, size});
  View result = view;
  for (Factors& factors : result.factors) {
    for (Factor& factor : factors) {
      if (factor.stride >= stride * before) {
        factor.stride = factor.stride / before * size;
      }
    }
  }
  result.factors[dim] = factors_of(size, stride);
  result.extent[axis] = unit * size;
  return result;
}

} // namespace bh::importer
