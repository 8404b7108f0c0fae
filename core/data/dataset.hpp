#pragma once

#include <bench_host/graph.hpp>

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

/// How many training images make_synthetic gives: CIFAR-10's count, or fewer if they are large.
std::int64_t synthetic_train_count(const Shape& image);

/// Noisy stripes whose colour and spacing identify the class, even after cropping and mirroring.
Dataset make_synthetic(const Shape& image, std::int64_t classes);

/// How many of a training set's samples each rank takes in an epoch. A remainder is left out.
inline std::int64_t share_of_samples(std::int64_t count, std::int64_t ranks) {
  return std::max<std::int64_t>(count / ranks, 1);
}

} // namespace bh::host
