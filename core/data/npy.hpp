// NumPy's .npy files, of float32.
#pragma once

#include <bench_host/graph.hpp>

#include <filesystem>

namespace bh::host {

struct NpyArray {
  Shape shape;
  std::vector<float> values; ///< In the order N, C, H, W.
};

/// Of four dimensions, or of two. Throws InputError for any other.
NpyArray read_npy(const std::filesystem::path& file);
/// With two dimensions if its height and width are 1.
void write_npy(const NpyArray& array, const std::filesystem::path& file);

} // namespace bh::host
