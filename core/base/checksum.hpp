#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace bh::host {

/// A CRC-32. It detects accidental changes, not deliberate ones.
class Checksum {
public:
  Checksum& add(std::string_view bytes);
  template <class T> Checksum& add(const std::vector<T>& values) {
    return add({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)});
  }
  /// A file that cannot be read counts as empty.
  Checksum& add_file(const std::filesystem::path& path);

  /// Eight hexadecimal digits.
  std::string text() const;

private:
  std::uint64_t sum_ = 0;
};

} // namespace bh::host
