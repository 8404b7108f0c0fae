// Tensors whose values are known while the file is read: weights, and the arithmetic of shapes.
#pragma once

#include "importers/onnx/tensors/sizes.hpp"

#include <functional>
#include <memory>

namespace bh::importer {

/// `narrow` integers have under 32 bits, so that their arithmetic may wrap around.
enum class Type : std::uint8_t { real, whole, narrow, boolean };

struct Constant;

/// What decides whether a constant is trained, and with which others it is tied.
struct Origin {
  std::string name = {}; ///< Of the stored tensor whose elements it rearranges, if any.
  bool trained = false;
  bool declared = false; ///< Its name is that of a weight or a bias.
  bool derived = false;  ///< It is computed from trained tensors.
  bool merged = false;   ///< The exporter may have merged it with another of equal values.
  bool exact = false;    ///< The file says whether it is trained, and merges no tensors.
  bool frozen = false;   ///< It is a parameter that requires no gradient.
  /// That stored tensor as a whole. Its values are that tensor's, or else a copy of `copy_of`.
  std::string tensor = {};
  Sizes tensor_dims = {};
  std::shared_ptr<const Constant> copy_of = {};
};

/// A strided view of shared values. A stride of 0 repeats them.
struct Constant {
  Constant(Sizes dims, std::vector<float> values);
  Constant(Sizes dims, std::vector<double> values, Type kind);

  static Constant number(double value, Type kind = Type::real);
  static Constant list(const Sizes& values);

  const Sizes& dims() const { return sizes; }
  std::int64_t count() const { return count_of(sizes); }
  /// Each gives all the elements, in row-major order.
  std::vector<double> values() const;
  std::vector<float> floats() const;
  Sizes integers() const;
  double scalar() const;
  bool repeats() const;
  bool is_uniform_along(std::size_t dim) const;
  /// Whether it has elements, and all are equal.
  bool is_filled() const;

  Sizes sizes;
  Sizes strides;
  std::int64_t offset = 0;
  Type type = Type::real;
  Origin origin;
  std::shared_ptr<const std::vector<float>> reals; ///< Null unless its type is real.
  std::shared_ptr<const std::vector<double>> wholes;
};

// Activations have functions of the same names, so that an op can be written once for both.
Constant reshaped(Constant x, const Sizes& dims);
Constant transposed(Constant x, const Dims& order);
Constant expanded(Constant x, const Sizes& dims);
Constant sliced(Constant x, std::size_t dim, std::int64_t start, std::int64_t count,
                std::int64_t step = 1);
/// The elements at `indices` along `dim`.
Constant gathered(const Constant& x, std::size_t dim, const Sizes& indices);
Constant joined(const std::vector<Constant>& parts, std::size_t dim);
/// Of matrices, whose leading dimensions are broadcast.
Constant matmul(const Constant& a, const Constant& b);

/// Applies `function` to one element of each operand, with broadcasting. What all the operands
/// repeat is computed once.
Constant mapped(std::vector<Constant> operands, Type type,
                const std::function<double(const double*)>& function);

} // namespace bh::importer
