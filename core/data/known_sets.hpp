// The real data sets that scenarios can name: their shapes, and where they are found and fetched.
#pragma once

#include "base/value.hpp"
#include "data/dataset.hpp"

#include <optional>

namespace bh::host {

struct Download {
  std::string file;
  std::string md5;
};

struct KnownSet {
  enum class Format : std::uint8_t { cifar, idx };

  std::string name;
  std::string title;
  Format format;
  Shape image;
  std::int64_t classes;
  Names places; ///< Folders and archives to look for, in order. fetch() writes the first.
  std::string site = {};
  std::vector<Download> downloads = {};

  /// A sentence that tells the user how to get the set.
  std::string advice() const;
};

const std::vector<KnownSet>& known_sets();
/// Null for any other name.
const KnownSet* known_set(const std::string& name);

/// The folder or archive at or below `path` that holds the set. An empty `path` searches ./data,
/// the user's cache folder and the system's data sets.
std::optional<std::filesystem::path> find_dataset(const KnownSet& set,
                                                  const std::filesystem::path& path);

/// Throws InputError, with the file and the record, for files that are missing or damaged.
Dataset read_dataset(const KnownSet& set, const std::filesystem::path& source);

} // namespace bh::host
