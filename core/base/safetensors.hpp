// The safetensors format: the length of a JSON header, that header, and the tensors' bytes.
#pragma once

#include "base/json_fields.hpp"

namespace bh::host {

struct StoredTensor {
  std::string dtype; ///< As the format names it: "F32", "BF16", "I64".
  std::vector<std::int64_t> shape;
  std::string bytes;

  template <class T>
  static StoredTensor of(const std::string& dtype, const std::vector<std::int64_t>& shape,
                         const std::vector<T>& values) {
    return {
        dtype, shape, {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)}};
  }

  /// Whether it is F64, F32, F16 or BF16.
  bool is_real() const;
  /// Of such a tensor, or one of I64. Empty for any other.
  std::vector<float> floats() const;
};

class SafetensorsFile {
public:
  struct Entry {
    std::string dtype;
    std::vector<std::int64_t> shape;
    std::vector<std::uint64_t> data_offsets;
    BH_FIELDS(dtype, non_negative(shape), data_offsets)
  };

  /// Reads and checks the header. Throws InputError for a file that is damaged or of another kind.
  explicit SafetensorsFile(std::filesystem::path path);

  const std::map<std::string, Entry>& entries() const { return entries_; }
  StoredTensor read(const std::string& name) const;
  /// Writes over a tensor's own bytes in the file, which `bytes` must be as long as.
  void overwrite(const std::string& name, const std::string& bytes) const;

  /// Throws InputError, with the file's name in front.
  [[noreturn]] void fail(const std::string& message) const;

private:
  void check_layout(std::uint64_t data_bytes) const;

  std::filesystem::path path_;
  std::uint64_t data_start_ = 0;
  std::map<std::string, Entry> entries_;
};

/// The content of a file.
std::string safetensors_bytes(const std::map<std::string, StoredTensor>& tensors,
                              const std::map<std::string, std::string>& metadata);

} // namespace bh::host
