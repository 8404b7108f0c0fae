#include "data/channel_sums.hpp"

#include <cmath>
#include <numeric>

namespace bh::host {

void ChannelSums::add(const Shape& image, std::string_view images) {
  sums_.resize(image.c);
  squares_.resize(image.c);
  const std::int64_t area = image.h * image.w;
  const std::int64_t planes = std::ssize(images) / area;
  for (std::int64_t plane = 0; plane < planes; ++plane) {
    const auto* pixels = reinterpret_cast<const std::uint8_t*>(&images[plane * area]);
    const std::int64_t c = plane % image.c;
    sums_[c] = std::accumulate(pixels, pixels + area, sums_[c]);
    squares_[c] = std::inner_product(pixels, pixels + area, pixels, squares_[c]);
  }
  count_ += static_cast<double>(images.size()) / static_cast<double>(image.c);
}

std::vector<double> ChannelSums::mean() const {
  std::vector<double> means(sums_.size());
  std::ranges::transform(sums_, means.begin(), [&](std::uint64_t sum) {
    return static_cast<double>(sum) / count_ / 255;
  });
  return means;
}

std::vector<double> ChannelSums::deviation() const {
  std::vector<double> deviations(sums_.size());
  for (std::size_t c = 0; c < sums_.size(); ++c) {
    const double level = static_cast<double>(sums_[c]) / count_;
    const double variance = static_cast<double>(squares_[c]) / count_ - level * level;
    deviations[c] = std::sqrt(std::max(variance, 1.0)) / 255;
  }
  return deviations;
}

} // namespace bh::host
