#pragma once

#include <cstdlib>
#include <filesystem>

namespace bh {

/// The user's cache folder for bench-host, joined with `part`; empty if the user has none.
inline std::filesystem::path cache_folder(const std::filesystem::path& part) {
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache != nullptr && *cache != '\0') {
    return std::filesystem::path(cache) / "bench-host" / part;
  }
  if (const char* home = std::getenv("HOME"); home != nullptr && *home != '\0') {
    return std::filesystem::path(home) / ".cache" / "bench-host" / part;
  }
  return {};
}

} // namespace bh
