#pragma once

#include <bench_host/random.hpp>

#include <filesystem>
#include <fstream>
#include <iomanip>
#include <sstream>

namespace bh::python {

/// `release` with a hash of the Python files in `folders`, as in "0.1.0+py.89abcdef". They do a
/// plugin's work, but the checksum that the host records is only of its library.
inline std::string version_with_sources(const std::string& release,
                                        std::initializer_list<std::filesystem::path> folders) {
  namespace fs = std::filesystem;
  std::uint32_t sum = 0; // Which the order of the files does not change.
  for (const fs::path& folder : folders) {
    std::error_code absent; // Starting Python will say so.
    for (const fs::path& file : fs::directory_iterator(folder, absent)) {
      if (file.extension() == ".py") {
        std::ostringstream text;
        text << std::ifstream(file).rdbuf();
        sum += static_cast<std::uint32_t>(random_key(0, text.str().c_str()));
      }
    }
  }
  std::ostringstream version;
  version << release << "+py." << std::hex << std::setw(8) << std::setfill('0') << sum;
  return version.str();
}

} // namespace bh::python
