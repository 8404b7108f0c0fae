#include "importers/onnx/tensors/constant.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace bh::importer {
namespace {

void require_room(const Sizes& dims) {
  require(count_of(dims) <= 1 << 30, "with a constant of more than 2^30 elements");
}

template <class Result, class Stored>
std::vector<Result> in_row_major_order(const Constant& x, const Stored* stored) {
  require_room(x.sizes);
  std::vector<Result> all(x.count());
  Dims dims = dim_range(0, x.sizes.size());
  std::erase_if(dims, [&](std::size_t dim) { return x.sizes[dim] == 1; });
  const Sizes sizes = followed_by({1}, picked(x.sizes, dims));
  const Sizes strides = followed_by({0}, picked(x.strides, dims));
  const std::int64_t length = sizes.back();
  const std::int64_t step = strides.back();
  Sizes index(sizes.size());
  std::int64_t at = x.offset;
  for (Result* next = all.data(); next != all.data() + all.size();) {
    for (std::int64_t i = 0; i < length; ++i) {
      *next++ = static_cast<Result>(stored[at + i * step]);
    }
    for (std::size_t dim = sizes.size() - 1; dim-- > 0;) {
      at += strides[dim];
      if (++index[dim] < sizes[dim]) {
        break;
      }
      at -= strides[dim] * sizes[dim];
      index[dim] = 0;
    }
  }
  return all;
}

/// The sizes and strides of the dimensions that have more than one element.
std::pair<Sizes, Sizes> essentials(const Sizes& sizes, const Sizes& strides) {
  Dims dims = dim_range(0, sizes.size());
  std::erase_if(dims, [&](std::size_t dim) { return sizes[dim] == 1; });
  return {picked(sizes, dims), picked(strides, dims)};
}

/// For a result that holds an element of `source` more than once, which no single parameter can.
Origin repeating(const Origin& source) { return {.derived = source.trained || source.derived}; }

} // namespace

Constant::Constant(Sizes dims, std::vector<float> values)
    : sizes(std::move(dims)), strides(dense_strides(sizes)),
      reals(std::make_shared<std::vector<float>>(std::move(values))) {}

Constant::Constant(Sizes dims, std::vector<double> values, Type kind)
    : sizes(std::move(dims)), strides(dense_strides(sizes)), type(kind) {
  if (kind == Type::real) {
    reals = std::make_shared<std::vector<float>>(values.begin(), values.end());
    return;
  }
  for (double& value : values) {
    value = kind == Type::boolean ? static_cast<double>(value != 0) : std::trunc(value);
  }
  wholes = std::make_shared<std::vector<double>>(std::move(values));
}

Constant Constant::number(double value, Type kind) { return {{}, {value}, kind}; }

Constant Constant::list(const Sizes& values) {
  return {{std::ssize(values)}, {values.begin(), values.end()}, Type::whole};
}

std::vector<double> Constant::values() const {
  return reals != nullptr ? in_row_major_order<double>(*this, reals->data())
                          : in_row_major_order<double>(*this, wholes->data());
}

std::vector<float> Constant::floats() const {
  return reals != nullptr ? in_row_major_order<float>(*this, reals->data())
                          : in_row_major_order<float>(*this, wholes->data());
}

Sizes Constant::integers() const {
  Sizes all;
  for (const double value : values()) {
    // Slices end at the largest integer, which a double cannot hold.
    all.push_back(static_cast<std::int64_t>(std::fmax(std::fmin(value, 0x1p60), -0x1p60)));
  }
  return all;
}

double Constant::scalar() const {
  require(count() == 1, "with a list where one number is expected");
  return values()[0];
}

bool Constant::repeats() const {
  return std::ranges::count(essentials(sizes, strides).second, 0) != 0;
}

bool Constant::is_uniform_along(std::size_t dim) const {
  const std::int64_t rest = sizes[dim] - 1;
  return rest < 1 || strides[dim] == 0 ||
         sliced(*this, dim, 0, rest).values() == sliced(*this, dim, 1, rest).values();
}

bool Constant::is_filled() const {
  Constant distinct = *this;
  for (std::size_t dim = 0; dim < sizes.size(); ++dim) {
    distinct.sizes[dim] = strides[dim] == 0 ? std::min<std::int64_t>(sizes[dim], 1) : sizes[dim];
  }
  const std::vector<float> all = distinct.floats();
  return !all.empty() && std::ranges::adjacent_find(all, std::not_equal_to()) == all.end();
}

Constant reshaped(Constant x, const Sizes& dims) {
  require(count_of(dims) == x.count(), "to a shape that does not hold the same elements");
  const auto [sizes, strides] = essentials(x.sizes, x.strides);
  Sizes fitting = dense_strides(dims);
  if (sizes == essentials(dims, fitting).first) {
    for (std::size_t dim = 0, next = 0; dim < dims.size(); ++dim) {
      fitting[dim] = dims[dim] != 1 ? strides[next++] : 0;
    }
  } else if (strides == Sizes(strides.size(), 0)) {
    fitting.assign(dims.size(), 0);
  } else if (strides != dense_strides(sizes)) {
    Constant copy =
        x.type == Type::real ? Constant(dims, x.floats()) : Constant(dims, x.values(), x.type);
    copy.origin = x.repeats() ? repeating(x.origin) : x.origin;
    copy.origin.copy_of = copy.origin.tensor.empty() ? nullptr : std::make_shared<Constant>(x);
    return copy;
  }
  x.sizes = dims;
  x.strides = fitting;
  return x;
}

Constant transposed(Constant x, const Dims& order) {
  x.sizes = picked(x.sizes, order);
  x.strides = picked(x.strides, order);
  return x;
}

Constant expanded(Constant x, const Sizes& dims) {
  const Sizes all = broadcast_sizes(x.sizes, dims);
  x.strides.insert(x.strides.begin(), all.size() - x.sizes.size(), 0);
  x.sizes.insert(x.sizes.begin(), all.size() - x.sizes.size(), 1);
  for (std::size_t dim = 0; dim < all.size(); ++dim) {
    x.strides[dim] = x.sizes[dim] == 1 ? 0 : x.strides[dim];
  }
  x.sizes = all;
  return x;
}

Constant sliced(Constant x, std::size_t dim, std::int64_t start, std::int64_t count,
                std::int64_t step) {
  if (!x.origin.name.empty() && count != x.sizes[dim] && x.strides[dim] != 0) {
    x.origin.name += list_text({x.strides[dim], start, count, step});
  }
  x.offset += count > 0 ? start * x.strides[dim] : 0;
  x.strides[dim] *= count > 1 ? step : 1;
  x.sizes[dim] = count;
  return x;
}

Constant gathered(const Constant& x, std::size_t dim, const Sizes& indices) {
  Sizes dims = x.sizes;
  dims[dim] = std::ssize(indices);
  require_room(dims);
  const Dims others = without(dim_range(0, dims.size()), {dim});
  Constant rows = transposed(x, followed_by({dim}, others));
  rows.origin = {};
  std::vector<double> all;
  for (const std::int64_t index : indices) {
    std::ranges::copy(sliced(rows, 0, index, 1).values(), std::back_inserter(all));
  }
  Dims order = dim_range(1, dims.size());
  order.insert(order.begin() + static_cast<std::ptrdiff_t>(dim), 0);
  Constant result = transposed(
      Constant(followed_by({dims[dim]}, picked(dims, others)), std::move(all), x.type), order);
  const bool distinct = std::set(indices.begin(), indices.end()).size() == indices.size();
  result.origin = distinct && !x.repeats() ? x.origin : repeating(x.origin);
  if (!result.origin.name.empty()) {
    result.origin.name += "[" + std::to_string(dim) + list_text(indices) + "]";
  }
  const auto skips = [](std::int64_t one, std::int64_t next) { return next != one + 1; };
  if (indices.empty() || std::ranges::adjacent_find(indices, skips) != indices.end()) {
    result.origin.tensor.clear();
  } else if (!result.origin.tensor.empty()) {
    rows.origin = x.origin;
    result.origin.copy_of = std::make_shared<Constant>(sliced(rows, 0, indices[0], dims[dim]));
  }
  return result;
}

Constant joined(const std::vector<Constant>& parts, std::size_t dim) {
  Sizes dims = parts[0].sizes;
  dims[dim] = 0;
  std::vector<std::vector<double>> values;
  for (const Constant& part : parts) {
    dims[dim] += part.sizes[dim];
    require_room(dims);
    values.push_back(part.values());
  }
  const std::int64_t rows = count_of(picked(dims, dim_range(0, dim)));
  std::vector<double> all;
  for (std::int64_t row = 0; row < rows && count_of(dims) > 0; ++row) {
    for (const std::vector<double>& part : values) {
      const std::int64_t length = std::ssize(part) / rows;
      all.insert(all.end(), part.begin() + row * length, part.begin() + (row + 1) * length);
    }
  }
  return {dims, std::move(all), parts[0].type};
}

Constant matmul(const Constant& a, const Constant& b) {
  const Sizes lead =
      broadcast_sizes({a.sizes.begin(), a.sizes.end() - 2}, {b.sizes.begin(), b.sizes.end() - 2});
  const std::int64_t rows = a.sizes.end()[-2];
  const std::int64_t inner = a.sizes.back();
  const std::int64_t columns = b.sizes.back();
  require(inner == b.sizes.end()[-2], "of shapes that do not fit each other");
  require_room({count_of(lead), rows, inner, columns});
  const std::vector<double> left = expanded(a, followed_by(lead, {1, 1})).values();
  const std::vector<double> right = expanded(b, followed_by(lead, {1, 1})).values();
  std::vector<double> all(count_of({count_of(lead), rows, columns}));
  for (std::int64_t i = 0; i < std::ssize(left); ++i) {
    const std::int64_t row = i / inner;
    const double* factors = right.data() + (row / rows * inner + i % inner) * columns;
    for (std::int64_t column = 0; column < columns; ++column) {
      all[row * columns + column] += left[i] * factors[column];
    }
  }
  return {followed_by(lead, {rows, columns}), std::move(all), a.type};
}

Constant mapped(std::vector<Constant> operands, Type type,
                const std::function<double(const double*)>& function) {
  Sizes dims;
  for (const Constant& operand : operands) {
    dims = broadcast_sizes(dims, operand.sizes);
  }
  Sizes distinct(dims.size(), 1);
  for (Constant& operand : operands) {
    operand = expanded(operand, dims);
    for (std::size_t dim = 0; dim < dims.size(); ++dim) {
      distinct[dim] = operand.strides[dim] != 0 || dims[dim] == 0 ? dims[dim] : distinct[dim];
    }
  }
  std::vector<std::vector<double>> columns;
  for (Constant& operand : operands) {
    operand.sizes = distinct;
    columns.push_back(operand.values());
  }
  std::vector<double> all(count_of(distinct));
  std::vector<double> row(columns.size());
  for (std::size_t i = 0; i < all.size(); ++i) {
    for (std::size_t j = 0; j < row.size(); ++j) {
      row[j] = columns[j][i];
    }
    all[i] = function(row.data());
  }
  return expanded(Constant(distinct, std::move(all), type), dims);
}

} // namespace bh::importer
