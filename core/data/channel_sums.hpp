#pragma once

#include <bench_host/graph.hpp>

#include <string_view>

namespace bh::host {

/// Each channel's mean and deviation, of pixel / 255, over the images that it is given.
class ChannelSums {
public:
  /// `images` are whole, each [C][H][W].
  void add(const Shape& image, std::string_view images);

  std::vector<double> mean() const;
  /// At least 1/255, so that a constant channel is not divided by zero.
  std::vector<double> deviation() const;

private:
  std::vector<std::uint64_t> sums_;
  std::vector<std::uint64_t> squares_;
  double count_ = 0; // Of one channel's pixels.
};

} // namespace bh::host
