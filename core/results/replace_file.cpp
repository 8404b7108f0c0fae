#include "results/replace_file.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace bh::host {

void replace_file(const std::filesystem::path& path, std::string_view text) {
  const std::string draft = path.string() + ".draft";
  const int file = open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  bool good = file >= 0;
  while (good && !text.empty()) {
    const ssize_t written = write(file, text.data(), text.size());
    good = written >= 0;
    text.remove_prefix(good ? written : 0);
  }
  good = good && fsync(file) == 0 && rename(draft.c_str(), path.c_str()) == 0;
  const int error = errno;
  if (file >= 0) {
    close(file);
  }
  if (!good) {
    unlink(draft.c_str());
    throw std::system_error(error, std::generic_category(), "cannot write " + path.string());
  }
}

} // namespace bh::host
