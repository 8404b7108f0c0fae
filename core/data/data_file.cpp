#include "data/data_file.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace bh::host {
namespace {

constexpr std::size_t chunk_bytes = 1 << 16;

/// Feeds libarchive from a DataFile. libarchive's own gzip filter ignores gzip's checksum, and
/// would pass damaged images on as good ones.
struct TarSource {
  static la_ssize_t read(archive* /*tar*/, void* user, const void** bytes) {
    TarSource& source = *static_cast<TarSource*>(user);
    try {
      source.chunk = source.file.read(chunk_bytes);
    } catch (...) { // An exception must not unwind through C.
      source.error = std::current_exception();
      return ARCHIVE_FATAL;
    }
    *bytes = source.chunk.data();
    return std::ssize(source.chunk);
  }

  DataFile file;
  std::string chunk = {};
  std::exception_ptr error = {};
};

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

void read_tar(const std::filesystem::path& path, const Names& wanted,
              const std::function<void(const std::string&, const std::string&)>& visit) {
  TarSource source{DataFile(path)};
  const std::unique_ptr<archive, int (*)(archive*)> tar(archive_read_new(), archive_read_free);
  const auto checked = [&](la_ssize_t result) {
    if (source.error) {
      std::rethrow_exception(source.error);
    }
    if (result < 0 && result != ARCHIVE_WARN) {
      Location(path).fail(
          "this is not a tar archive, or it is damaged or ends early. Download it again.");
    }
    return result;
  };
  archive_read_support_format_tar(tar.get());
  // Read past the end marker to the end of the file, where gzip's checksum is.
  checked(archive_read_set_options(tar.get(), "read_concatenated_archives"));
  checked(archive_read_open(tar.get(), &source, nullptr, TarSource::read, nullptr));
  std::string chunk(chunk_bytes, '\0');
  for (archive_entry* entry = nullptr;
       checked(archive_read_next_header(tar.get(), &entry)) != ARCHIVE_EOF;) {
    const char* entry_path = archive_entry_pathname(entry);
    const std::string name =
        std::filesystem::path(entry_path != nullptr ? entry_path : "").filename();
    if (std::cmp_greater(archive_entry_size(entry), most_file_bytes)) {
      Location(path).fail(name + " in this archive is larger than 2 GiB.");
    }
    if (archive_entry_filetype(entry) == AE_IFREG && std::ranges::count(wanted, name) != 0) {
      std::string contents;
      while (const auto count = checked(archive_read_data(tar.get(), chunk.data(), chunk.size()))) {
        contents.append(chunk, 0, count);
      }
      visit(name, contents);
    }
  }
}

} // namespace bh::host
