// NumPy's .npy files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace bh::host {

struct NpyArray {
  std::vector<std::int64_t> dims;
  std::vector<float> values; ///< In row-major order.
};

/// Takes floats, integers and booleans. Throws InputError for any other file.
NpyArray read_npy(const std::filesystem::path& file);
/// As float32.
void write_npy(const NpyArray& array, const std::filesystem::path& file);

} // namespace bh::host
