// Files that may be gzipped, and tar archives. Faults are InputErrors that name the file.
#pragma once

#include "base/value.hpp"

#include <functional>
#include <memory>

struct gzFile_s;

namespace bh::host {

/// The most that is read as one piece: well above the files of any set that fits on a device.
inline constexpr std::uint64_t most_file_bytes = std::uint64_t{1} << 31;

class DataFile {
public:
  explicit DataFile(const std::filesystem::path& path);

  /// Fewer than `count` bytes only at the end. Memory grows with what is there, not with `count`.
  std::string read(std::uint64_t count);

  const Location& where() const { return where_; }

private:
  Location where_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
};

/// Calls visit(name, contents) for each file of the archive whose name, without its folders, is
/// one of `wanted`.
void read_tar(const std::filesystem::path& archive, const Names& wanted,
              const std::function<void(const std::string&, const std::string&)>& visit);

} // namespace bh::host
