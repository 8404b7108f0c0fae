// Pillow resamples along the width and then along the height, in fixed point, with a filter that
// widens as the image shrinks. Only the pixels that the crop keeps are computed here.
#include "data/picture.hpp"

#include <cmath>
#include <numeric>

namespace bh::host {
namespace {

constexpr int weight_bits = 22;

/// The source pixels, from `first` on, that make one resized pixel.
struct FilterTaps {
  std::int64_t first = 0;
  std::vector<std::int32_t> weights;

  std::uint8_t apply(const std::uint8_t* pixel, std::int64_t stride) const {
    std::int32_t sum = 1 << (weight_bits - 1);
    for (const std::int32_t weight : weights) {
      sum += *pixel * weight;
      pixel += stride;
    }
    return static_cast<std::uint8_t>(std::clamp(sum >> weight_bits, 0, 255));
  }
};

double filter_weight(double distance, bool bicubic) {
  const double x = std::fabs(distance);
  if (!bicubic) {
    return std::max(1 - x, 0.0);
  }
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

/// For the `kept` pixels in the middle of a side that goes from `size` to `resized`.
std::vector<FilterTaps> filter_taps(std::int64_t size, std::int64_t resized, std::int64_t kept,
                                    bool bicubic) {
  const double scale = static_cast<double>(size) / static_cast<double>(resized);
  const double width = std::max(scale, 1.0);
  const double reach = bicubic ? 2 * width : width;
  double place = std::nearbyint(static_cast<double>(resized - kept) / 2); // Ties go to even.
  std::vector<FilterTaps> all(kept);
  std::vector<double> weights;
  for (FilterTaps& taps : all) {
    const double centre = (place++ + 0.5) * scale;
    taps.first = std::max<std::int64_t>(std::llround(centre - reach), 0);
    weights.resize(std::min<std::int64_t>(std::llround(centre + reach), size) - taps.first);
    for (std::int64_t i = 0; i < std::ssize(weights); ++i) {
      const double distance = static_cast<double>(taps.first + i) - centre + 0.5;
      weights[i] = filter_weight(distance * (1 / width), bicubic);
    }
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    taps.weights.resize(weights.size());
    std::ranges::transform(weights, taps.weights.begin(), [&](double weight) {
      return static_cast<std::int32_t>(std::lround(weight / total * (1 << weight_bits)));
    });
  }
  return all;
}

/// ITU-R 601's luma.
void rgb_to_grey(Picture& picture) {
  for (std::int64_t i = 0; i < picture.height * picture.width; ++i) {
    const std::uint8_t* rgb = &picture.pixels[3 * i];
    picture.pixels[i] =
        static_cast<std::uint8_t>((rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471 + 0x8000) >> 16);
  }
  picture.channels = 1;
}

Pair resized_sides(const Picture& picture, const Framing& framing) {
  const std::int64_t side = framing.shorter_side;
  const Pair least = side > 0 ? Pair{side, side} : Pair{framing.input.h, framing.input.w};
  return picture.height * least.w >= picture.width * least.h
             ? Pair{least.w * picture.height / picture.width, least.w}
             : Pair{least.h, least.h * picture.width / picture.height};
}

} // namespace

void fit_picture(Picture picture, const Framing& framing, std::uint8_t* out) {
  const Shape& input = framing.input;
  if (picture.channels > input.c) {
    rgb_to_grey(picture);
  }
  const Pair resized = resized_sides(picture, framing);
  const auto across = filter_taps(picture.width, resized.w, input.w, framing.bicubic);
  const auto down = filter_taps(picture.height, resized.h, input.h, framing.bicubic);
  const std::int64_t top = down.front().first;
  const std::int64_t rows = down.back().first + std::ssize(down.back().weights) - top;
  std::vector<std::uint8_t> narrowed((rows + 1) * input.w);
  for (std::int64_t c = 0; c < input.c; ++c) {
    const std::uint8_t* plane = picture.pixels.data() + c % picture.channels;
    for (std::int64_t y = 0; y < rows && c < picture.channels; ++y) {
      for (std::int64_t x = 0; x < input.w; ++x) {
        const std::int64_t start = (top + y) * picture.width + across[x].first;
        narrowed[y * input.w + x] =
            across[x].apply(plane + start * picture.channels, picture.channels);
      }
    }
    for (const FilterTaps& taps : down) {
      for (std::int64_t x = 0; x < input.w; ++x) {
        *out++ = taps.apply(&narrowed[(taps.first - top) * input.w + x], input.w);
      }
    }
  }
}

} // namespace bh::host
