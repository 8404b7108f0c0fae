// An .npz file is a zip archive of .npy files.
#include "data/set_cache.hpp"
#include "data/stored_array.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>

namespace bh::host {
namespace {

class NpzReader {
public:
  explicit NpzReader(const std::filesystem::path& file) : where_(file) {
    archive_read_support_format_zip_seekable(zip_.get());
    if (archive_read_open_filename(zip_.get(), file.c_str(), 1 << 16) != ARCHIVE_OK) {
      where_.fail(archive_errno(zip_.get()) == EACCES
                      ? "cannot read this file: Permission denied."
                      : "this is not a file that numpy.savez wrote, or it ends early.");
    }
  }

  /// Moves on to the next array and gives its name, which is empty at the end.
  std::string next() {
    for (archive_entry* entry = nullptr;;) {
      const int status = archive_read_next_header(zip_.get(), &entry);
      if (status == ARCHIVE_EOF) {
        return "";
      }
      require(status >= ARCHIVE_WARN);
      const char* name = archive_entry_pathname(entry);
      if (const std::string_view text = name != nullptr ? name : "";
          text.size() > 4 && text.ends_with(".npy")) {
        return std::string(text.substr(0, text.size() - 4));
      }
    }
  }

  /// Empty at the array's end, where its checksum is checked.
  std::string read() {
    std::string piece(1 << 18, '\0');
    const la_ssize_t got = archive_read_data(zip_.get(), piece.data(), piece.size());
    require(got >= 0);
    piece.resize(got);
    return piece;
  }

private:
  void require(bool done) const {
    if (!done) {
      const char* reason = archive_error_string(zip_.get());
      const std::string_view text = reason != nullptr ? reason : "no reason is given";
      where_.fail(fmt::format("the archive is damaged: {}.", text.substr(0, text.find('\n'))));
    }
  }

  Location where_;
  std::unique_ptr<archive, int (*)(archive*)> zip_{archive_read_new(), archive_read_free};
};

} // namespace

Names npz_members(const std::filesystem::path& file) {
  Names names;
  NpzReader reader(file);
  for (std::string name = reader.next(); !name.empty(); name = reader.next()) {
    names.push_back(name);
  }
  return names;
}

StoredArray read_npz_member(const std::filesystem::path& file, const std::string& member) {
  NpzReader reader(file);
  for (std::string name = reader.next(); name != member && !name.empty(); name = reader.next()) {
  }
  return parse_npy(spool([&] { return reader.read(); }),
                   fmt::format("{}: {}", file.string(), member));
}

} // namespace bh::host
