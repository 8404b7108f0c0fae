#include "base/checksum.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <fstream>

namespace bh::host {

Checksum& Checksum::add(std::string_view bytes) {
  if (!bytes.empty()) { // A null pointer would restart the sum.
    sum_ = crc32_z(sum_, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  }
  return *this;
}

Checksum& Checksum::add_file(const std::filesystem::path& path) {
  std::string chunk(1 << 16, 0);
  for (std::ifstream file(path, std::ios::binary); file;) {
    add(std::string_view(chunk).substr(0, file.read(chunk.data(), std::ssize(chunk)).gcount()));
  }
  return *this;
}

std::string Checksum::text() const { return fmt::format("{:08x}", sum_); }

} // namespace bh::host
