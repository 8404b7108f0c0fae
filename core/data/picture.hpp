// One JPEG or PNG image: decoding it, and fitting it to a network's input.
#pragma once

#include <bench_host/graph.hpp>

#include <cstdio>
#include <filesystem>

namespace bh::host {

struct Picture {
  /// Throws for more pixels than Pillow would take.
  void allocate(std::int64_t rows, std::int64_t columns, std::int64_t depth);

  std::int64_t height = 0;
  std::int64_t width = 0;
  std::int64_t channels = 0;             ///< 1 or 3.
  std::vector<std::uint8_t> pixels = {}; ///< [H][W][C]
  std::string exif = {};                 ///< From the TIFF header on.
};

/// As Pillow's convert("RGB") gives them, but grey stays grey. They throw Error for damage.
Picture decode_jpeg(std::FILE* file);
Picture decode_png(std::FILE* file);

/// Either, whatever the file is called, and turned as its EXIF orientation says.
Picture read_picture(const std::filesystem::path& file);

struct Framing {
  Shape input;                   ///< Of 1 or 3 channels.
  std::int64_t shorter_side = 0; ///< 0 for the least that covers the input.
  bool bicubic = false;
};

/// torchvision's Resize and CenterCrop, with Pillow's arithmetic. `out` is [C][H][W].
void fit_picture(Picture picture, const Framing& framing, std::uint8_t* out);

} // namespace bh::host
