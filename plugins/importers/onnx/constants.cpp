#include "importers/onnx/constants.hpp"

#include <bench_host/numeric.hpp>

#include <cstring>
#include <fstream>

namespace bh::importer {
namespace {

namespace fs = std::filesystem;

std::string external_bytes(const onnx::TensorProto& tensor, const fs::path& folder,
                           std::uint64_t size) {
  std::map<std::string, std::string> about;
  for (const auto& entry : tensor.external_data()) {
    about[entry.key()] = entry.value();
  }
  const fs::path name = fs::path(about["location"]).lexically_normal();
  require(!name.empty() && name.is_relative() && *name.begin() != "..",
          "its data file \"" + about["location"] + "\" is not in the model's folder");
  std::error_code absent;
  const std::uint64_t whole = fs::file_size(folder / name, absent);
  require(!absent, "its data file " + (folder / name).string() + " is missing");
  const std::uint64_t offset = std::strtoull(about["offset"].c_str(), nullptr, 10);
  require(offset <= whole && size <= whole - offset,
          "its data file " + name.string() + " is cut short");
  std::string bytes(size, '\0');
  std::ifstream file(folder / name, std::ios::binary);
  file.seekg(static_cast<std::streamoff>(offset)).read(bytes.data(), std::ssize(bytes));
  require(file.good(), "cannot read " + name.string());
  return bytes;
}

/// Values of the type Stored, from raw bytes or else from `listed`.
template <class Stored, class Result>
void decode(const onnx::TensorProto& tensor, const fs::path& folder, const auto& listed,
            std::vector<Result>& values) {
  const auto count =
      static_cast<std::size_t>(count_of({tensor.dims().begin(), tensor.dims().end()}));
  const bool outside = tensor.data_location() == onnx::TensorProto::EXTERNAL;
  const std::string loaded = outside ? external_bytes(tensor, folder, count * sizeof(Stored)) : "";
  const std::string& raw = outside ? loaded : tensor.raw_data();
  require(raw.empty() ? std::cmp_equal(listed.size(), count) : raw.size() == count * sizeof(Stored),
          "its values do not fit its shape");
  values.resize(count);
  for (std::size_t i = 0; i < count; ++i) {
    Stored value{};
    // A list holds narrow types in the low bytes of its numbers.
    const void* source =
        raw.empty() ? static_cast<const void*>(listed.data() + i) : &raw[i * sizeof value];
    std::memcpy(static_cast<void*>(&value), source, sizeof value);
    values[i] = static_cast<Result>(value);
  }
}

} // namespace

void require(bool holds, const std::string& otherwise) {
  if (!holds) {
    throw Refusal(otherwise);
  }
}

std::int64_t count_of(const Sizes& dims) {
  double count = 1;
  for (const std::int64_t size : dims) {
    count *= static_cast<double>(size);
    require(size >= 0 && count <= 0x1p50, "a size is out of range");
  }
  return static_cast<std::int64_t>(count);
}

float Constant::scalar() const {
  require(reals.size() + whole.size() == 1, "a list where one number is expected");
  return reals.empty() ? static_cast<float>(whole[0]) : reals[0];
}

Constant read_constant(const onnx::TensorProto& tensor, const fs::path& folder) {
  Constant made{{tensor.dims().begin(), tensor.dims().end()}};
  switch (tensor.data_type()) {
  case onnx::TensorProto::FLOAT:
    decode<float>(tensor, folder, tensor.float_data(), made.reals);
    break;
  case onnx::TensorProto::DOUBLE:
    decode<double>(tensor, folder, tensor.double_data(), made.reals);
    break;
  case onnx::TensorProto::FLOAT16:
    decode<Half>(tensor, folder, tensor.int32_data(), made.reals);
    break;
  case onnx::TensorProto::BFLOAT16:
    decode<BFloat>(tensor, folder, tensor.int32_data(), made.reals);
    break;
  case onnx::TensorProto::INT64:
    decode<std::int64_t>(tensor, folder, tensor.int64_data(), made.whole);
    break;
  case onnx::TensorProto::INT32:
    decode<std::int32_t>(tensor, folder, tensor.int32_data(), made.whole);
    break;
  case onnx::TensorProto::BOOL:
    decode<std::uint8_t>(tensor, folder, tensor.int32_data(), made.whole);
    break;
  default:
    throw Refusal("values of the type " + onnx::TensorProto::DataType_Name(tensor.data_type()));
  }
  return made;
}

Attributes::Attributes(const onnx::NodeProto& node) {
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    all_[attribute.name()] = &attribute;
  }
}

const onnx::AttributeProto* Attributes::find(const std::string& name) const {
  return all_.contains(name) ? all_.at(name) : nullptr;
}

std::int64_t Attributes::whole(const std::string& name, std::int64_t fallback) const {
  return all_.contains(name) ? find(name)->i() : fallback;
}

float Attributes::real(const std::string& name, float fallback) const {
  return all_.contains(name) ? find(name)->f() : fallback;
}

std::string Attributes::text(const std::string& name, const std::string& fallback) const {
  return all_.contains(name) ? find(name)->s() : fallback;
}

Sizes Attributes::list(const std::string& name, const Sizes& fallback) const {
  return all_.contains(name) ? Sizes(find(name)->ints().begin(), find(name)->ints().end())
                             : fallback;
}

std::size_t place_of(std::int64_t index, std::size_t size) {
  const auto count = static_cast<std::int64_t>(size);
  require(index >= -count && index < count, "an axis or an index is out of range");
  return index < 0 ? index + count : index;
}

} // namespace bh::importer
