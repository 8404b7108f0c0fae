// From the index of a pack to its place in a tensor, and back.
#pragma once

#include "common/cuda/elements.cuh"
#include "common/cuda/kernels.hpp"
#include "common/divisor.hpp"

namespace bh::cuda {

struct Pixel {
  int image;
  int y;
  int x;
  int column; ///< The pack within the pixel.
};

struct Extents {
  explicit Extents(const Shape& shape)
      : height(static_cast<int>(shape.h)), width(static_cast<int>(shape.w)),
        packs_per_row(static_cast<int>(padded(shape.c) / pack_size)) {}

  __device__ Pixel place(int pack) const {
    const auto [pixel, column] = packs_per_row.divide(pack);
    const auto [row, x] = width.divide(pixel);
    const auto [image, y] = height.divide(row);
    return {image, y, x, column};
  }

  /// The same image and channels, at a pixel of this tensor.
  __device__ int pack(const Pixel& at, int y, int x) const {
    return ((at.image * height.value() + y) * width.value() + x) * packs_per_row.value() +
           at.column;
  }

  Divisor height;
  Divisor width;
  Divisor packs_per_row;
};

/// In packs. An axis of size 1 has the stride 0, and so is broadcast.
struct Strides {
  explicit Strides(const Shape& shape)
      : image(shape.n > 1 ? static_cast<int>(packs_of({1, shape.c, shape.h, shape.w})) : 0),
        y(shape.h > 1 ? static_cast<int>(packs_of({1, shape.c, 1, shape.w})) : 0),
        x(shape.w > 1 ? static_cast<int>(packs_of({1, shape.c})) : 0), column(shape.c > 1 ? 1 : 0) {
  }

  __device__ int pack(const Pixel& at) const {
    return at.image * image + at.y * y + at.x * x + at.column * column;
  }

  int image;
  int y;
  int x;
  int column;
};

} // namespace bh::cuda
