// CIFAR's files. The reader leaves the mean and the deviation empty.
#pragma once

#include "data/dataset.hpp"

#include <filesystem>

namespace bh::host {

inline constexpr Shape cifar_image{1, 3, 32, 32};

/// `source` is a folder or a tar archive, of the binary or the Python version. `classes` is 10 or
/// 100. One of the files is enough for holds_cifar, so that read_cifar can name a missing one.
bool holds_cifar(const std::filesystem::path& source, std::int64_t classes);
Dataset read_cifar(const std::filesystem::path& source, std::int64_t classes);

std::vector<std::string> cifar_binary_files(std::int64_t classes);

} // namespace bh::host
