// The file formats of data sets. Readers leave the mean and the deviation empty.
#pragma once

#include "data/dataset.hpp"

#include <filesystem>

namespace bh::host {

inline constexpr Shape cifar_image{1, 3, 32, 32};

/// `source` is a folder or a tar archive, of the binary or the Python version. `classes` is 10 or
/// 100. A source that holds only some of the files counts, so that the others are missed by name.
bool holds_cifar(const std::filesystem::path& source, std::int64_t classes);
Dataset read_cifar(const std::filesystem::path& source, std::int64_t classes);

std::vector<std::string> cifar_binary_files(std::int64_t classes);

/// MNIST's four files, gzipped or not. If `classes` is 0, the largest label decides.
bool holds_idx(const std::filesystem::path& folder);
Dataset read_idx(const std::filesystem::path& folder, std::int64_t classes);

} // namespace bh::host
