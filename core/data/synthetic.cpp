#include "data/dataset.hpp"

#include <bench_host/host_memory.hpp>
#include <bench_host/random.hpp>

#include <numbers>

namespace bh::host {
namespace {

void draw_image(const Shape& image, std::int32_t label, std::uint64_t key, std::uint8_t* pixels) {
  const std::uint64_t class_key = random_bits(random_key(0, "class"), label);
  const double waves = 1.0 + label % 5;
  const double phase = std::numbers::pi * random_signed(key, 0);
  std::uint64_t noise = 0;
  std::int64_t i = 0;
  for (std::int64_t c = 0; c < image.c; ++c) {
    const double colour = 128 + 30 * random_signed(class_key, c) + 10 * random_signed(key, 1 + c);
    for (std::int64_t y = 0; y < image.h; ++y) {
      const double turns = waves * static_cast<double>(y) / static_cast<double>(image.h);
      const int level =
          static_cast<int>(colour + 20 * std::sin(2 * std::numbers::pi * turns + phase));
      for (std::int64_t x = 0; x < image.w; ++x, ++i) {
        noise = i % 8 == 0 ? random_bits(~key, i) : noise >> 8;
        pixels[i] = static_cast<std::uint8_t>(level - 64 + static_cast<int>(noise & 127));
      }
    }
  }
}

Split draw_split(const Shape& image, std::int64_t classes, std::int64_t count, const char* name) {
  require_host_memory(count * image.elements());
  Split split{std::vector<std::uint8_t>(count * image.elements()),
              std::vector<std::int32_t>(count)};
  const std::uint64_t key = random_key(0, name);
#pragma omp parallel for
  for (std::int64_t i = 0; i < count; ++i) {
    const std::uint64_t own = random_bits(key, i);
    split.labels[i] = static_cast<std::int32_t>(own % classes);
    draw_image(image, split.labels[i], own, &split.images[i * image.elements()]);
  }
  return split;
}

} // namespace

std::int64_t synthetic_train_count(const Shape& image) {
  constexpr std::int64_t most = 50'000;
  constexpr std::int64_t budget = most * 3 * 32 * 32;
  return std::clamp<std::int64_t>(budget / image.elements(), 5, most);
}

Dataset make_synthetic(const Shape& image, std::int64_t classes) {
  const std::int64_t count = synthetic_train_count(image);
  return {image,
          classes,
          std::vector(image.c, 0.5),
          std::vector(image.c, 0.17),
          draw_split(image, classes, count, "train"),
          draw_split(image, classes, count / 5, "test")};
}

} // namespace bh::host
