// Files that may be gzipped, and tar archives. Errors are InputErrors that name the file.
#pragma once

#include "base/value.hpp"

#include <functional>
#include <memory>

struct gzFile_s;

namespace bh::host {

/// The size limit of one data file, after decompression.
inline constexpr std::uint64_t most_file_bytes = std::uint64_t{1} << 31;

class DataFile {
public:
  explicit DataFile(const std::filesystem::path& path);

  /// Returns fewer than `count` bytes only at the end. Memory grows with the data, not `count`.
  std::string read(std::uint64_t count);

  const Location& where() const { return where_; }

private:
  Location where_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
};

/// Calls visit(name, contents) for each file of the archive whose name, without its folders, is
/// one of `wanted`.
void read_tar(const std::filesystem::path& path, const Names& wanted,
              const std::function<void(const std::string&, const std::string&)>& visit);

} // namespace bh::host
