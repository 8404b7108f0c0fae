#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace bh::host {

/// Bytes in memory or in a mapped file. Copies and slices share them.
class SharedBytes {
public:
  SharedBytes() = default;
  explicit SharedBytes(std::vector<std::uint8_t> bytes);
  /// Throws InputError if the file cannot be read.
  explicit SharedBytes(const std::filesystem::path& file);

  const std::uint8_t* data() const { return bytes_.data(); }
  std::size_t size() const { return bytes_.size(); }
  bool empty() const { return bytes_.empty(); }
  const std::uint8_t* begin() const { return data(); }
  const std::uint8_t* end() const { return data() + size(); }
  const std::uint8_t& operator[](std::size_t index) const { return bytes_[index]; }
  std::uint8_t back() const { return bytes_.back(); }
  std::string_view text() const { return {reinterpret_cast<const char*>(data()), size()}; }
  bool operator==(const SharedBytes& other) const { return text() == other.text(); }

  /// For filling bytes in memory, before they are shared.
  std::uint8_t* writable() { return const_cast<std::uint8_t*>(data()); }
  /// At most `count` bytes.
  SharedBytes slice(std::size_t offset, std::size_t count = SIZE_MAX) const;

  /// Empty for bytes in memory.
  std::filesystem::path file() const;
  /// Where that file's first byte is mapped.
  const std::uint8_t* file_start() const;
  /// Copies. A file is read without its mapping, whose pages would count as this process's memory.
  void read(std::size_t offset, std::size_t count, void* to) const;
  /// Has the system start to read that part of a file.
  void prefetch(std::size_t offset, std::size_t count) const;

private:
  struct Owner;

  std::shared_ptr<const Owner> owner_;
  std::span<const std::uint8_t> bytes_;
};

template <class T> std::string_view bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

} // namespace bh::host
