// Every pass of a convolution or a linear layer as one matrix product for each group,
// c(i, j) = sum over k of a(i, k) * b(k, j), where a "term" is a tap and a channel:
//
//   pass      i            j               k            a               b
//   forward   pixel of y   channel of y    term of x    patches of x    filter
//   data      pixel of x   channel of x    term of dy   patches of dy   filter
//   weights   term of x    channel of dy   pixel of y   patches of x    dy
#pragma once

#include "backends/reference_cuda/index_divisor.hpp"

namespace bh::reference_cuda {

/// A pixel's or a term's share of where an element of a patch lies. The two shares add up.
struct alignas(16) Place {
  std::int64_t offset;
  int row;
  int column;
};

/// The height or the width of an image that patches are read from.
struct PatchAxis {
  IndexDivisor pixels; ///< That have a patch.
  IndexDivisor taps;
  IndexDivisor stride;
  int pad = 0;
  int dilation = 1;
  int size = 1;           ///< Of the image.
  std::int64_t pitch = 0; ///< Of the image.
  /// 0 where pixel p reads x at p * stride - pad + tap * dilation. Otherwise it reads dy at
  /// (p + pad - tap * dilation) / stride, and only if that is whole. So each share is divided
  /// alone, and its remainder counts this much: unequal remainders land outside the image.
  int remainder_weight = 0;

  struct Share {
    std::int64_t offset;
    int position;
  };

  BH_HOST_DEVICE Share of_pixel(std::int64_t pixel) const {
    return remainder_weight == 0 ? whole(pixel * stride.value() - pad) : divided(pixel + pad, 1);
  }

  BH_HOST_DEVICE Share of_tap(std::int64_t tap) const {
    return remainder_weight == 0 ? whole(tap * dilation) : divided(tap * dilation, -1);
  }

private:
  BH_HOST_DEVICE Share whole(std::int64_t position) const {
    return {position * pitch, static_cast<int>(position)};
  }

  BH_HOST_DEVICE Share divided(std::int64_t distance, int sign) const {
    if (stride.value() == 1) {
      return whole(sign * distance);
    }
    const auto [steps, rest] = stride.divide(distance);
    return {sign * steps * pitch, sign * static_cast<int>(steps + rest * remainder_weight)};
  }
};

/// An image as a matrix of pixels by terms (im2col), which is never stored. Padding is zeros.
struct Patches {
  PatchAxis down;
  PatchAxis across;
  IndexDivisor channels; ///< Of one group.

  BH_HOST_DEVICE Place of_pixel(std::int64_t pixel) const {
    const auto column = across.pixels.divide(pixel);
    const auto row = down.pixels.divide(column.quotient);
    return place(row.quotient * down.size * down.pitch, down.of_pixel(row.rest),
                 across.of_pixel(column.rest));
  }

  BH_HOST_DEVICE Place of_term(std::int64_t term) const {
    const auto channel = channels.divide(term);
    const auto tap = across.taps.divide(channel.quotient);
    return place(channel.rest, down.of_tap(tap.quotient), across.of_tap(tap.rest));
  }

  BH_HOST_DEVICE bool inside(const Place& one, const Place& other) const {
    return static_cast<unsigned>(one.row + other.row) < static_cast<unsigned>(down.size) &&
           static_cast<unsigned>(one.column + other.column) < static_cast<unsigned>(across.size);
  }

private:
  BH_HOST_DEVICE static Place place(std::int64_t offset, PatchAxis::Share row,
                                    PatchAxis::Share column) {
    return {offset + row.offset + column.offset, row.position, column.position};
  }
};

/// How far apart neighbours lie, in elements.
struct Strides {
  std::int64_t row = 0;
  std::int64_t column = 0;
  std::int64_t group = 0;
};

struct Product {
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t depth = 0;
  std::int64_t groups = 1;
  /// The sum over k is cut into parts, each with a whole c of its own.
  std::int64_t parts = 1;
  std::int64_t part_depth = 0;

  Patches patches;
  bool rows_are_pixels = true;
  std::int64_t a_group_stride = 0;
  /// b's rows come in runs of `b_run`, which start `b_run_stride` apart.
  IndexDivisor b_run;
  std::int64_t b_run_stride = 0;
  Strides b_strides;
  Strides c_strides;

  const double* a = nullptr;
  const double* b = nullptr;
  const double* bias = nullptr; ///< For each column of each group, if any.
  double* c = nullptr;

  BH_HOST_DEVICE std::int64_t results() const { return rows * columns * groups; }
  BH_HOST_DEVICE std::int64_t part_end(std::int64_t part) const {
    return part + 1 < parts ? (part + 1) * part_depth : depth;
  }

  BH_HOST_DEVICE Place a_row(std::int64_t i) const {
    return rows_are_pixels ? patches.of_pixel(i) : patches.of_term(i);
  }
  BH_HOST_DEVICE Place a_column(std::int64_t k) const {
    return rows_are_pixels ? patches.of_term(k) : patches.of_pixel(k);
  }
  BH_HOST_DEVICE const double* a_of(std::int64_t group) const { return a + group * a_group_stride; }

  BH_HOST_DEVICE const double* b_at(std::int64_t group, std::int64_t k, std::int64_t j) const {
    const auto [run, place] = b_run.divide(k);
    return b + group * b_strides.group + run * b_run_stride + place * b_strides.row +
           j * b_strides.column;
  }

  BH_HOST_DEVICE void store(std::int64_t part, std::int64_t group, std::int64_t i, std::int64_t j,
                            double sum) const {
    c[part * results() + group * c_strides.group + i * c_strides.row + j * c_strides.column] =
        bias != nullptr && part == 0 ? sum + bias[group * columns + j] : sum;
  }
};

} // namespace bh::reference_cuda
