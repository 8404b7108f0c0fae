// For the narrow kernels: a tile of result pixels, and the patch of the source under it.
// A slot of the patch is 16 bytes, one row of a tensor core's operand, so every tap reads the patch
// in shared memory where it lies. A slot holds 8 channels of a pixel. Each further 8 have a plane
// of slots, and count as taps of their own. Where a pixel has 4 channels, a slot holds two pixels:
// then one tap of the kernel stands for two of the filter.
#pragma once

#include "backends/custom/staging.cuh"

#include <numeric>

namespace bh::custom {

struct Patches {
  /// Each tile has `pixels` pixels in lines of 2^`shift`.
  Patches(const Task& task, int pixels, int shift)
      : paired(task.few_channels && task.pass != Pass::data), width_shift(shift),
        lines(pixels >> shift), across(divide_up(task.geometry.w.result, 1 << shift)),
        down(divide_up(task.geometry.h.result, lines)),
        count(task.geometry.samples * across.value() * down.value()), w(task.geometry.w),
        packs(task.geometry.source_channels / pack_size), copies(paired ? 2 : packs) {
    if (paired) {
      slot_pixels = std::gcd(w.stride, 2 * w.offset_step);
      w.kernel = (w.kernel + 1) / 2;
      w.stride /= slot_pixels;
      w.offset_step = 2 * w.offset_step / slot_pixels;
      w.highest = w.lowest + (w.kernel - 1) * w.offset_step;
    }
    taps = task.geometry.h.kernel * w.kernel * packs;
    pitch = Divisor(extent(w, 1 << shift));
    area = pitch.value() * extent(task.geometry.h, lines);
    // Neighbouring threads fill the planes of a pixel, each in other banks.
    plane = packs > 1 ? static_cast<int>(round_up(area, 8)) + divide_up(8, packs) : area;
    slots = plane * packs;
  }

  static int extent(const Axis& axis, int positions) {
    return (positions - 1) * axis.stride + axis.highest - axis.lowest + 1;
  }

  /// Whether the task is one for a narrow kernel at all.
  static bool suit(const Task& task) {
    const Geometry& geometry = task.geometry;
    constexpr int max_extent = 1 << 10;
    const auto [fewer, more] = std::minmax(geometry.source_channels, geometry.result_channels);
    const bool thin = geometry.taps() > 1 && fewer <= 48 && more <= 64;
    return is_half(task.dtype) && (geometry.source_channels == pack_size || thin) &&
           geometry.phases() == 1 &&
           std::max(extent(geometry.h, 2), extent(geometry.w, 2)) < max_extent;
  }

  std::string name() const {
    return std::to_string(lines) + "x" + std::to_string(1 << width_shift) +
           (paired ? " pixels, paired" : " pixels");
  }

  /// The first result pixel of a tile.
  __device__ Pixel corner(int index) const {
    const auto [bands, column] = across.divide(index);
    const auto [sample, band] = down.divide(bands);
    return {sample, band * lines, column << width_shift};
  }

  __device__ int line_of(int row) const { return row >> width_shift; }
  __device__ int column_of(int row) const { return row & ((1 << width_shift) - 1); }

  /// The result's pixel for the tile's `row`-th, or -1.
  __device__ int pixel(const Geometry& geometry, const Pixel& first, int row) const {
    const int line = first.h + line_of(row);
    const int column = first.w + column_of(row);
    return line < geometry.h.result && column < geometry.w.result
               ? (first.n * geometry.h.result + line) * geometry.w.result + column
               : -1;
  }

  /// That pixel's slot in the patch is the sum of these two.
  __device__ int slot_of_row(const Geometry& geometry, int row) const {
    return line_of(row) * geometry.h.stride * pitch.value() + column_of(row) * w.stride;
  }
  __device__ int slot_of_tap(const Geometry& geometry, int tap) const {
    const auto offset = [](const Axis& axis, int i) {
      return axis.taps(0).offset + i * axis.offset_step - axis.lowest;
    };
    const int place = tap / packs;
    return tap % packs * plane + offset(geometry.h, place / w.kernel) * pitch.value() +
           offset(w, place % w.kernel);
  }

  __device__ void load(const Geometry& geometry, const void* source, const Pixel& first,
                       uint4* patch) const {
    const int top = first.h * geometry.h.stride + geometry.h.lowest;
    const int left = first.w * geometry.w.stride + geometry.w.lowest;
    const uint4* image =
        static_cast<const uint4*>(source) + first.n * geometry.h.source * geometry.w.source * packs;
    for (int i = static_cast<int>(threadIdx.x); i < area * copies.value();
         i += static_cast<int>(blockDim.x)) {
      const auto [place, copy] = copies.divide(i);
      const auto [line, slot] = pitch.divide(place);
      const int column = left + slot * slot_pixels + (paired ? copy * geometry.w.offset_step : 0);
      const bool valid = geometry.h.holds(top + line) && geometry.w.holds(column);
      const int pixel = valid ? (top + line) * geometry.w.source + column : 0;
      if (paired) {
        cp_async_8(reinterpret_cast<uint2*>(patch) + i, image + pixel, valid);
      } else {
        cp_async_16(patch + copy * plane + place, image + (pixel * packs + copy), valid);
      }
    }
  }

  bool paired;
  int width_shift;
  int lines;
  Divisor across;
  Divisor down;
  int count;
  Axis w;         ///< In slots, and in the kernel's taps.
  int packs;      ///< Of a source pixel.
  Divisor copies; ///< That fill one place in all planes.
  int slot_pixels = 1;
  int taps;
  Divisor pitch;
  int area;  ///< The slots of a plane.
  int plane; ///< From one to the next.
  int slots;
};

} // namespace bh::custom
