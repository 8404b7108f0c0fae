#include "data/picture.hpp"

#include <bench_host/host_memory.hpp>

#include <fmt/format.h>

#include <array>
#include <cstring>
#include <memory>

namespace bh::host {
namespace {

/// From 1 to 8, where 1 is upright. EXIF data that cannot be read says nothing.
std::uint32_t exif_orientation(const std::string& tiff) {
  constexpr std::uint32_t orientation_tag = 0x0112;
  constexpr std::size_t entry_bytes = 12;
  const auto number = [&](std::size_t at, std::size_t bytes) {
    std::uint32_t value = 0;
    for (std::size_t i = 0; i < bytes && at + bytes <= tiff.size(); ++i) {
      value =
          value << 8 | static_cast<std::uint8_t>(tiff[at + (tiff[0] == 'M' ? i : bytes - 1 - i)]);
    }
    return value;
  };
  const std::size_t directory = number(4, 4);
  for (std::size_t i = 0; i < number(directory, 2); ++i) {
    if (const std::size_t entry = directory + 2 + i * entry_bytes;
        number(entry, 2) == orientation_tag) {
      const bool is_long = number(entry + 2, 2) == 4;
      return number(entry + 8, is_long ? 4 : 2);
    }
  }
  return 1;
}

Picture upright(Picture stored) {
  const std::uint32_t orientation = exif_orientation(stored.exif);
  if (orientation < 2 || orientation > 8) {
    return stored;
  }
  const bool transposed = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool from_bottom =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Picture turned;
  turned.allocate(transposed ? stored.width : stored.height,
                  transposed ? stored.height : stored.width, stored.channels);
  std::uint8_t* next = turned.pixels.data();
  for (std::int64_t y = 0; y < turned.height; ++y) {
    for (std::int64_t x = 0; x < turned.width; ++x) {
      std::int64_t row = transposed ? x : y;
      std::int64_t column = transposed ? y : x;
      row = from_bottom ? stored.height - 1 - row : row;
      column = from_right ? stored.width - 1 - column : column;
      next = std::copy_n(&stored.pixels[(row * stored.width + column) * stored.channels],
                         stored.channels, next);
    }
  }
  return turned;
}

} // namespace

void Picture::allocate(std::int64_t rows, std::int64_t columns, std::int64_t depth) {
  constexpr std::int64_t most_pixels = 178'956'970;
  if (rows * columns > most_pixels) {
    throw Error(fmt::format("it has {} x {} pixels, and the limit is {} million", columns, rows,
                            most_pixels / 1'000'000));
  }
  height = rows;
  width = columns;
  channels = depth;
  require_host_memory(rows * columns * depth);
  pixels.resize(rows * columns * depth);
}

Picture read_picture(const std::filesystem::path& file) {
  const std::unique_ptr<FILE, int (*)(FILE*)> stream(std::fopen(file.c_str(), "re"), std::fclose);
  if (stream == nullptr) {
    throw Error(std::generic_category().message(errno));
  }
  std::array<char, 4> first{};
  const std::string_view magic(first.data(),
                               std::fread(first.data(), 1, first.size(), stream.get()));
  if (std::fseek(stream.get(), 0, SEEK_SET) != 0) {
    throw Error(std::generic_category().message(errno));
  }
  if (magic.starts_with("\xFF\xD8")) {
    return upright(decode_jpeg(stream.get()));
  }
  if (magic == "\x89PNG") {
    return upright(decode_png(stream.get()));
  }
  throw Error(magic.empty() ? "the file is empty" : "it is neither a JPEG nor a PNG image");
}

} // namespace bh::host
