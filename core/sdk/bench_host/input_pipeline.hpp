// Which samples and pixels make up a batch. Every device uses these rules, so all see the same
// batches.
#pragma once

#include <bench_host/abi.h>
#include <bench_host/random.hpp>

namespace bh {

/// A permutation of [0, count) that needs no table: a Feistel network over the next power of
/// four, applied again until the result is in range.
BH_HOST_DEVICE inline std::uint64_t shuffled(std::uint64_t key, std::uint64_t index,
                                             std::uint64_t count) {
  int half_bits = 1;
  while ((std::uint64_t{1} << (2 * half_bits)) < count) {
    ++half_bits;
  }
  const std::uint64_t mask = (std::uint64_t{1} << half_bits) - 1;
  do {
    std::uint64_t left = index >> half_bits;
    std::uint64_t right = index & mask;
    for (std::uint64_t round = 0; round < 6; ++round) {
      const std::uint64_t next = left ^ (random_bits(key + round, right) & mask);
      left = right;
      right = next;
    }
    index = (left << half_bits) | right;
  } while (index >= count);
  return index;
}

struct Sample {
  std::int64_t image;
  int shift_y;
  int shift_x;
  bool mirrored;
};

/// Which of `count` samples comes at `position` in the endless sequence of epochs.
BH_HOST_DEVICE inline std::int64_t drawn_index(std::uint32_t flags, std::uint64_t seed,
                                               std::uint64_t count, std::uint64_t position) {
  std::uint64_t index = position % count;
  if ((flags & BH_BATCH_SHUFFLE) != 0) {
    index = shuffled(random_bits(random_bits(seed, 0), position / count), index, count);
  }
  return static_cast<std::int64_t>(index);
}

/// That sample, with its crop and mirroring.
BH_HOST_DEVICE inline Sample draw_sample(const bh_batch_request& request, std::uint64_t position) {
  const std::uint64_t bits = random_bits(random_bits(request.seed, 1), position);
  const int offsets = 2 * request.crop_padding + 1;
  return {drawn_index(request.flags, request.seed, request.image_count, position),
          static_cast<int>(bits & 0xFFFFFF) % offsets - request.crop_padding,
          static_cast<int>((bits >> 24) & 0xFFFFFF) % offsets - request.crop_padding,
          (request.flags & BH_BATCH_FLIP) != 0 && (bits >> 63) != 0};
}

/// With alternating flips, a coin decides whether an image is mirrored in even or in odd epochs.
/// Its crop is then taken from the mirrored image.
BH_HOST_DEVICE inline Sample draw_sample(const bh_batch_request& request, std::uint64_t position,
                                         const bh_augmentation& augmentation) {
  Sample sample = draw_sample(request, position);
  sample.shift_y += augmentation.shift_y;
  sample.shift_x += augmentation.shift_x;
  sample.mirrored |= (augmentation.flags & BH_AUGMENT_MIRROR) != 0;
  if ((augmentation.flags & BH_AUGMENT_ALTERNATE) != 0) {
    const std::uint64_t coin = random_bits(random_bits(request.seed, 2), sample.image) >> 63;
    sample.mirrored = (coin + position / request.image_count) % 2 != 0;
    sample.shift_x = sample.mirrored ? -sample.shift_x : sample.shift_x;
  }
  return sample;
}

/// A place beyond either end is reflected once, and may then still be outside.
BH_HOST_DEVICE inline std::int64_t reflected(std::int64_t place, std::int64_t size) {
  return place < 0 ? -place : place >= size ? 2 * (size - 1) - place : place;
}

/// The index in `request.images` of what the batch shows at that place, or -1 for the border.
BH_HOST_DEVICE inline std::int64_t source_of(const bh_batch_request& request, const Sample& sample,
                                             std::int64_t c, std::int64_t y, std::int64_t x,
                                             const bh_augmentation& augmentation = {}) {
  const std::int64_t height = request.dims[2];
  const std::int64_t width = request.dims[3];
  y += sample.shift_y;
  x = (sample.mirrored ? width - 1 - x : x) + sample.shift_x;
  if ((augmentation.flags & BH_AUGMENT_REFLECT) != 0) {
    y = reflected(y, height);
    x = reflected(x, width);
  }
  const bool inside = y >= 0 && y < height && x >= 0 && x < width;
  return inside ? ((sample.image * request.dims[1] + c) * height + y) * width + x : -1;
}

template <class Real> BH_HOST_DEVICE Real normalised(Real pixel, Real mean, Real deviation) {
  return (pixel / 255 - mean) / deviation;
}

/// One normalised value. A black border is so before normalisation, as in torchvision.
template <class Real>
BH_HOST_DEVICE Real sample_value(const bh_batch_request& request, const Sample& sample,
                                 std::int64_t c, std::int64_t y, std::int64_t x,
                                 const bh_augmentation& augmentation = {}) {
  const std::int64_t source = source_of(request, sample, c, y, x, augmentation);
  return normalised<Real>(source >= 0 ? request.images[source] : 0,
                          static_cast<Real>(request.mean[c]),
                          static_cast<Real>(request.deviation[c]));
}

/// Where the batch's n-th sample starts in `request.from`.
BH_HOST_DEVICE inline std::int64_t column_start(const bh_feed_request& request, std::int64_t n) {
  return drawn_index(request.flags, request.seed, request.from.dims[0], request.state->cursor + n) *
         request.from.strides[0];
}

/// Where its i-th element, with channels innermost, goes in `request.to`.
BH_HOST_DEVICE inline std::int64_t batch_place(const bh_feed_request& request, std::int64_t n,
                                               std::int64_t i) {
  const bh_view& to = request.to;
  const std::int64_t pixel = i / to.dims[1];
  return n * to.strides[0] + i % to.dims[1] * to.strides[1] + pixel / to.dims[3] * to.strides[2] +
         pixel % to.dims[3] * to.strides[3];
}

} // namespace bh
