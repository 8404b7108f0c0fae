// NumPy's .npy files, of float32.
#pragma once

#include <bench_host/graph.hpp>

#include <filesystem>

namespace bh::host {

struct NpyArray {
  Shape shape;
  std::vector<float> values; ///< In the order N, C, H, W.
};

/// Throws InputError unless the array has two or four dimensions.
NpyArray read_npy(const std::filesystem::path& file);
/// Writes two dimensions if the height and width are 1, and otherwise four.
void write_npy(const NpyArray& array, const std::filesystem::path& file);

} // namespace bh::host
