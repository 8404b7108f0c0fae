// For the narrow kernels: a rectangle of result pixels, and the patch of the source under it.
// A source pixel is 16 bytes, one row of a tensor core's operand, so every tap reads the patch in
// shared memory where it lies.
#pragma once

#include "custom/staging.cuh"

namespace bh::custom {

struct Patches {
  /// Each rectangle has `pixels` pixels in lines of 2^`shift`.
  Patches(const Geometry& geometry, int pixels, int shift)
      : width_shift(shift), lines(pixels >> shift),
        across(divide_up(geometry.w.result, 1 << shift)), down(divide_up(geometry.h.result, lines)),
        count(geometry.samples * across.value() * down.value()),
        pitch(extent(geometry.w, 1 << shift)),
        patch_pixels(pitch.value() * extent(geometry.h, lines)) {}

  static int extent(const Axis& axis, int places) {
    return (places - 1) * axis.stride + axis.highest - axis.lowest + 1;
  }

  /// Whether the task is one for a narrow kernel at all.
  static bool suit(const Task& task) {
    const Geometry& geometry = task.geometry;
    constexpr int most_extent = 1 << 10;
    return is_half(task.dtype) && geometry.source_channels == pack_size && geometry.phases() == 1 &&
           std::max(extent(geometry.h, 2), extent(geometry.w, 2)) < most_extent;
  }

  std::string name() const {
    return std::to_string(lines) + "x" + std::to_string(1 << width_shift) + " pixels";
  }

  /// The first result pixel of a rectangle.
  __device__ Place corner(int index) const {
    const auto [bands, column] = across.divide(index);
    const auto [sample, band] = down.divide(bands);
    return {sample, band * lines, column << width_shift};
  }

  __device__ int line_of(int row) const { return row >> width_shift; }
  __device__ int column_of(int row) const { return row & ((1 << width_shift) - 1); }

  /// The result's pixel for the rectangle's `row`-th, or -1.
  __device__ int pixel(const Geometry& geometry, const Place& first, int row) const {
    const int line = first.h + line_of(row);
    const int column = first.w + column_of(row);
    return line < geometry.h.result && column < geometry.w.result
               ? (first.n * geometry.h.result + line) * geometry.w.result + column
               : -1;
  }

  /// That pixel's place in the patch is the sum of these two.
  __device__ int place_of_row(const Geometry& geometry, int row) const {
    return line_of(row) * geometry.h.stride * pitch.value() + column_of(row) * geometry.w.stride;
  }
  __device__ int place_of_tap(const Geometry& geometry, int tap) const {
    const auto offset = [](const Axis& axis, int i) {
      return axis.taps(0).offset + i * axis.offset_step - axis.lowest;
    };
    return offset(geometry.h, tap / geometry.w.kernel) * pitch.value() +
           offset(geometry.w, tap % geometry.w.kernel);
  }

  __device__ void load(const Geometry& geometry, const void* source, const Place& first,
                       uint4* patch) const {
    const int top = first.h * geometry.h.stride + geometry.h.lowest;
    const int left = first.w * geometry.w.stride + geometry.w.lowest;
    const uint4* image =
        static_cast<const uint4*>(source) + first.n * geometry.h.source * geometry.w.source;
    for (int i = static_cast<int>(threadIdx.x); i < patch_pixels;
         i += static_cast<int>(blockDim.x)) {
      const auto [line, column] = pitch.divide(i);
      const bool valid = geometry.h.holds(top + line) && geometry.w.holds(left + column);
      copy_chunk(patch + i, image + (valid ? (top + line) * geometry.w.source + left + column : 0),
                 valid);
    }
  }

  int width_shift;
  int lines;
  Divisor across;
  Divisor down;
  int count;
  Divisor pitch;
  int patch_pixels;
};

} // namespace bh::custom
