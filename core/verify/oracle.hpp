// fp64 arithmetic on tensors that stay on the oracle's device.
#pragma once

#include "loader/open_backend.hpp"
#include "loader/open_checker.hpp"
#include "step/tensor_io.hpp"

#include <cmath>

namespace bh::host {

/// A dense channels-last tensor. Copies share its memory, and none may outlive its oracle.
struct Array {
  Shape shape;
  bh_dtype dtype = BH_F64;
  std::shared_ptr<void> data = {};

  bh_view view() const { return dense_view(shape, dtype, data.get()); }
};

/// By tensor index.
using Arrays = std::map<std::int32_t, Array>;

/// x becomes x * (gain + noise * r), where r is uniform in [-1, 1) and drawn by `key`.
struct Scaling {
  double gain = 1;
  double noise = 0;
  std::uint64_t key = 0;
};

class Oracle {
public:
  /// `file` is a plugin with an fp64 backend and a checker for `device`.
  Oracle(const OpenDevice& device, const std::filesystem::path& file);

  const OpenBackend& backend() const { return backend_; }
  const OpenChecker& checker() const { return checker_; }

  /// Its values are not set.
  Array make(const Shape& shape, bh_dtype dtype);
  /// Uniform within `bound` of `centre`.
  Array random(const Shape& shape, bh_dtype dtype, std::uint64_t key, double bound,
               double centre = 0);
  /// `from` itself, if that changes nothing.
  Array convert(const Array& from, bh_dtype dtype, const Scaling& scaling = {});
  /// Both views are on the oracle's device.
  void copy(const bh_view& from, const bh_view& to, const Scaling& scaling = {}) const;
  /// `term` may have one value for each channel.
  void add(const Array& sum, const Array& term, double gain = 1) const;

  /// A copy of a tensor on any device.
  Array fetch(const TensorRef& from);
  /// Leaves the padding of `to` zero, if it was.
  void store(const Array& from, const TensorRef& to);
  Array upload(const Shape& shape, const Values& values);
  Values download(const Array& array);

  bh_comparison compare(const Array& actual, const Array& expected) const;
  /// Not finite if an element is not.
  double sum_of_squares(const TensorRef& tensor);
  double sum_of_squares(const Array& array) const;
  bool is_finite(const Array& array) const { return std::isfinite(sum_of_squares(array)); }

  /// Runs one node on fp64 `inputs`. `cursor` is the number of the batch's first sample.
  std::vector<Array> run(Node node, const std::vector<Array>& inputs,
                         const std::vector<Shape>& output_shapes, std::uint64_t cursor = 0);

  /// Returns the memory that it keeps for reuse to the device.
  void release_memory();

private:
  std::shared_ptr<void> allocate(std::uint64_t bytes);
  /// The device that can copy between `other` and this one.
  const Device& copying_device(const TensorRef& other) const;

  const Device& device_;
  OpenBackend backend_;
  OpenChecker checker_;
  Buffer state_;
  std::multimap<std::uint64_t, Buffer> unused_; // By size. A GPU's own allocator waits for it.
};

} // namespace bh::host
