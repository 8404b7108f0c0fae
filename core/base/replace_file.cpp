#include "base/replace_file.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace bh::host {

namespace {

/// Returns once the text is on the disk: 0, or else the error's number.
int write_through(const std::string& path, int mode, std::string_view text) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | mode, 0666);
  bool good = file >= 0;
  while (good && !text.empty()) {
    const ssize_t written = write(file, text.data(), text.size());
    good = written >= 0;
    text.remove_prefix(good ? written : 0);
  }
  const int error = good && fsync(file) == 0 ? 0 : errno;
  if (file >= 0) {
    close(file);
  }
  return error;
}

[[noreturn]] void fail_to_write(const std::filesystem::path& path, int error) {
  throw std::system_error(error, std::generic_category(), "cannot write " + path.string());
}

} // namespace

void replace_file(const std::filesystem::path& path, std::string_view text) {
  const std::string draft = path.string() + ".draft";
  int error = write_through(draft, O_TRUNC, text);
  if (error == 0 && rename(draft.c_str(), path.c_str()) != 0) {
    error = errno;
  }
  if (error != 0) {
    unlink(draft.c_str());
    fail_to_write(path, error);
  }
}

void append_to_file(const std::filesystem::path& path, std::string_view text) {
  if (const int error = write_through(path, O_APPEND, text); error != 0) {
    fail_to_write(path, error);
  }
}

} // namespace bh::host
