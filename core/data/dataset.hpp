#pragma once

#include <bench_host/graph.hpp>

#include <filesystem>
#include <optional>

namespace bh::host {

struct Split {
  std::vector<std::uint8_t> images; ///< [count][C][H][W]
  std::vector<std::int32_t> labels;

  std::int64_t count() const { return std::ssize(labels); }
};

struct Dataset {
  Shape image;
  std::int64_t classes = 0;
  std::vector<double> mean; ///< Per channel, of pixel / 255.
  std::vector<double> deviation;
  Split train;
  Split test;
};

inline constexpr Shape cifar10_image{1, 3, 32, 32};
inline constexpr std::int64_t cifar10_classes = 10;
inline constexpr std::int64_t cifar10_train_count = 50'000;
inline constexpr const char* cifar10_download_advice =
    "To get it: mkdir -p data && curl -L https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz "
    "| tar -xz -C data";

/// The folder with CIFAR-10's binary files: `root` itself, or its cifar-10-batches-bin.
std::optional<std::filesystem::path> find_cifar10(const std::filesystem::path& root);

/// Throws InputError, with the file and the record, for files that are missing or damaged.
Dataset read_cifar10(const std::filesystem::path& folder);

/// How many training images make_synthetic gives: CIFAR-10's count, or fewer if they are large.
std::int64_t synthetic_train_count(const Shape& image);

/// Noisy stripes whose colour and spacing tell the class, even after cropping and mirroring.
Dataset make_synthetic(const Shape& image, std::int64_t classes);

} // namespace bh::host
