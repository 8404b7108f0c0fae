#include "base/files.hpp"

#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <memory>
#include <sstream>

namespace bh::host {
namespace {

/// Returns 0 once the text is on the disk, or else errno. `mode` is fopen's.
int write_and_sync(const std::string& path, const char* mode, std::string_view text) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), mode), std::fclose);
  const bool written =
      file != nullptr && std::fwrite(text.data(), 1, text.size(), file.get()) == text.size();
  return written && std::fflush(file.get()) == 0 && fsync(fileno(file.get())) == 0 ? 0 : errno;
}

[[noreturn]] void fail_to_write(const std::filesystem::path& path, int error) {
  throw std::system_error(error, std::generic_category(), "cannot write " + path.string());
}

} // namespace

std::string file_text(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return std::move(text).str();
}

void replace_file(const std::filesystem::path& path, std::string_view text) {
  const std::string draft = path.string() + ".draft";
  int error = write_and_sync(draft, "we", text);
  if (error == 0 && rename(draft.c_str(), path.c_str()) != 0) {
    error = errno;
  }
  if (error != 0) {
    unlink(draft.c_str());
    fail_to_write(path, error);
  }
}

void append_to_file(const std::filesystem::path& path, std::string_view text) {
  if (const int error = write_and_sync(path, "ae", text); error != 0) {
    fail_to_write(path, error);
  }
}

} // namespace bh::host
