// Tuning results on disk, one small file each. The cache is only ever a hint: a missing, damaged
// or unwritable entry costs a tuning and nothing else.
#pragma once

#include <bench_host/folders.hpp>
#include <bench_host/random.hpp>

#include <fstream>
#include <random>
#include <string>

namespace bh {

class TuningCache {
public:
  /// An empty path turns the cache off.
  explicit TuningCache(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// Empty if there is no entry. Keys and values are single lines.
  std::string find(const std::string& key) const {
    if (folder_.empty()) {
      return "";
    }
    std::ifstream file(path_of(key));
    std::string stored_key;
    std::string value;
    std::getline(std::getline(file, stored_key), value);
    return file.good() && stored_key == key ? value : ""; // Not good if the last line is cut short.
  }

  void store(const std::string& key, const std::string& value) const {
    if (folder_.empty()) {
      return;
    }
    std::error_code ignored;
    std::filesystem::create_directories(folder_, ignored);
    // Machines that share the folder may have the same process ids.
    const std::string draft = path_of(key).string() + "." + std::to_string(std::random_device()());
    std::ofstream(draft) << key << '\n' << value << '\n';
    std::filesystem::rename(draft, path_of(key), ignored);
  }

private:
  std::filesystem::path path_of(const std::string& key) const {
    return folder_ / std::to_string(random_key(0, key.c_str()));
  }

  std::filesystem::path folder_;
};

} // namespace bh
