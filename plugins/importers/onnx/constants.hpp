// Tensors whose values are known while the file is read: weights, and the arithmetic of shapes.
#pragma once

#include <onnx/onnx_pb.h>

#include <filesystem>
#include <map>
#include <memory>

namespace bh::importer {

using Sizes = std::vector<std::int64_t>;

/// Why one node cannot be taken.
struct Refusal : std::runtime_error {
  using runtime_error::runtime_error;
};

void require(bool holds, const std::string& otherwise);
/// The product. Refuses sizes that are negative, or absurd together.
std::int64_t count_of(const Sizes& dims);

/// It has `reals` or `whole`, and the other is empty.
struct Constant {
  Sizes dims;
  std::vector<float> reals = {};
  Sizes whole = {};
  bool filled = false; ///< The graph made it of one number, so it is no parameter.

  float scalar() const;
};

using SharedConstant = std::shared_ptr<const Constant>;

bool is_real_type(std::int64_t type);
Constant transposed(const Constant& matrix);

/// External data must lie in `folder` or below it.
Constant read_constant(const onnx::TensorProto& tensor, const std::filesystem::path& folder);

/// A node's attributes.
class Attributes {
public:
  explicit Attributes(const onnx::NodeProto& node);

  const onnx::AttributeProto* find(const std::string& name) const;
  std::int64_t whole(const std::string& name, std::int64_t fallback) const;
  float real(const std::string& name, float fallback) const;
  std::string text(const std::string& name, const std::string& fallback) const;
  Sizes list(const std::string& name, const Sizes& fallback = {}) const;

private:
  std::map<std::string, const onnx::AttributeProto*> all_;
};

/// An index that may count from the end.
std::size_t place_of(std::int64_t index, std::size_t size);

/// The dimensions after Reshape, Flatten, Squeeze or Unsqueeze. `second` is the second input, or
/// null.
Sizes reshaped(const onnx::NodeProto& node, const Sizes& dims, const Constant* second);

bool can_fold(const std::string& op);
/// The result of a node whose inputs are all known. Those that are left out are null.
Constant fold(const onnx::NodeProto& node, const std::vector<SharedConstant>& inputs,
              const std::filesystem::path& folder);

} // namespace bh::importer
