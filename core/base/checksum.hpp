#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace bh::host {

/// A CRC-32. It shows accidental changes, and is no signature.
class Checksum {
public:
  Checksum& add(std::string_view bytes);
  template <class T> Checksum& add(const std::vector<T>& values) {
    return add({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)});
  }
  /// One that cannot be read adds nothing.
  Checksum& add_file(const std::filesystem::path& path);

  /// Eight hexadecimal digits.
  std::string text() const;

private:
  std::uint64_t sum_ = 0;
};

} // namespace bh::host
