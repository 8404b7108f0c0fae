// Telling by their names which arrays are samples or labels, and for training or testing.
#pragma once

#include "data/stored_array.hpp"

#include <optional>

namespace bh::host {

/// An .npy or IDX file, or an array in an .npz file.
struct ArrayPlace {
  std::filesystem::path file;
  std::string member = {};

  StoredArray read() const;
};

struct ArrayPair {
  ArrayPlace samples;
  ArrayPlace labels;
};

struct ArraySplits {
  ArrayPair train;
  std::optional<ArrayPair> test;
  Names notes;
};

/// `path` is an .npz file, a folder of such or of .npy or IDX files, or one of the latter, whose
/// siblings are then found. Throws InputError unless the names settle the matter.
ArraySplits name_arrays(const std::filesystem::path& path);

/// Whether it has an array that is named as labels are.
bool holds_arrays(const std::filesystem::path& path);

} // namespace bh::host
