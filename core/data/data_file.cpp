#include "data/data_file.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <numeric>

namespace bh::host {
namespace {

constexpr std::uint64_t tar_block = 512;

/// A number field of a tar header: octal digits, after any spaces.
std::uint64_t octal(std::string_view field) {
  field.remove_prefix(std::min(field.find_first_not_of(' '), field.size()));
  std::uint64_t number = 0;
  std::from_chars(field.data(), field.data() + field.size(), number, 8);
  return number;
}

/// The checksum is the sum of the header's bytes, with spaces in its own place.
bool is_tar_header(std::string header) {
  const std::uint64_t stated = octal(std::string_view(header).substr(148, 8));
  header.replace(148, 8, 8, ' ');
  return stated ==
         std::accumulate(header.begin(), header.end(), std::uint64_t{0},
                         [](std::uint64_t sum, unsigned char byte) { return sum + byte; });
}

} // namespace

DataFile::DataFile(const std::filesystem::path& path)
    : where_(path), file_(gzopen(path.c_str(), "rbe"), gzclose) {
  if (file_ == nullptr) {
    where_.fail(fmt::format("cannot read this file: {}.", std::strerror(errno)));
  }
  gzbuffer(file_.get(), 1 << 17);
}

std::string DataFile::read(std::uint64_t count) {
  std::string bytes;
  while (bytes.size() < count) {
    const std::size_t start = bytes.size();
    const auto piece = static_cast<unsigned>(std::min<std::uint64_t>(count - start, 1 << 24));
    bytes.resize(start + piece);
    const int got = gzread(file_.get(), &bytes[start], piece);
    int code = Z_OK;
    gzerror(file_.get(), &code);
    if (code == Z_ERRNO) {
      where_.fail(fmt::format("cannot read this file: {}.", std::strerror(errno)));
    }
    if (got < 0 || code != Z_OK) {
      where_.fail(fmt::format("the compressed data {}. Download it again.",
                              code == Z_BUF_ERROR ? "ends early" : "is damaged"));
    }
    bytes.resize(start + got);
    if (static_cast<unsigned>(got) < piece) {
      break;
    }
  }
  return bytes;
}

void read_tar(const std::filesystem::path& archive, const Names& wanted,
              const std::function<void(const std::string&, const std::string&)>& visit) {
  DataFile file(archive);
  // To the very end, where gzip's checksum is.
  for (std::string header = file.read(tar_block); !header.empty(); header = file.read(tar_block)) {
    if (header.find_first_not_of('\0') == std::string::npos) {
      continue;
    }
    if (header.size() < tar_block || !is_tar_header(header)) {
      file.where().fail("this is not a tar archive, or it is damaged. Download it again.");
    }
    const std::string name =
        std::filesystem::path(header.substr(0, std::min<std::size_t>(header.find('\0'), 100)))
            .filename();
    const std::uint64_t size = octal(std::string_view(header).substr(124, 12));
    if (size > most_file_bytes) {
      file.where().fail(name + " in this archive is larger than 2 GiB.");
    }
    const std::string contents = file.read(size);
    if (contents.size() < size) {
      file.where().fail(fmt::format("the archive ends within {}. Download it again.", name));
    }
    file.read((tar_block - size % tar_block) % tar_block);
    const bool regular = header[156] == '0' || header[156] == '\0';
    if (regular && std::ranges::count(wanted, name) != 0) {
      visit(name, contents);
    }
  }
}

} // namespace bh::host
