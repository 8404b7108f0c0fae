// Permutes and reshapes. One thread owns a pack of the result. It loads that whole where the
// channels stay in runs of 8, and otherwise gathers its elements. Then a warp covers 16 pixels if
// their sources lie closer together than those of the channels, as in a transposition. Bound by
// memory, or in the gather by L1.
#include "common/cuda/elements.cuh"
#include "common/cuda/indexing.hpp"
#include "common/divisor.hpp"

#include <functional>
#include <numeric>

namespace bh::cuda {
namespace {

/// From an element of a sample of the result to its source. A place counts by the order C, H, W.
class Sources {
public:
  Sources(const Move& move, const std::vector<int>& shape, const std::vector<int>& order)
      : from_area_(static_cast<int>(move.from_shape.h * move.from_shape.w)),
        to_area_(static_cast<int>(move.to_shape.h * move.to_shape.w)),
        from_pitch_(padded(move.from_shape.c)) {
    for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
      append(shape[*axis],
             std::accumulate(shape.begin() + *axis + 1, shape.end(), 1, std::multiplies<>()));
    }
  }

  /// In elements, from the start of the sample.
  __host__ __device__ std::int64_t offset(int channel, int pixel) const {
    int rest = channel * to_area_ + pixel;
    int place = 0;
    for (int axis = 0; axis < max_permuted_axes; ++axis) {
      if (axis < rank_) {
        const auto [outer, digit] = sizes_[axis].divide(rest);
        place += digit * strides_[axis];
        rest = outer;
      }
    }
    const auto [from_channel, from_pixel] = from_area_.divide(place);
    return from_pixel * from_pitch_ + from_channel;
  }

  /// True if one axis holds whole runs of 8 channels on both sides.
  bool keep_packs() const {
    std::int64_t step = 1; // Between the axis's elements, in the result.
    for (int axis = 0; axis < rank_; step *= sizes_[axis++].value()) {
      if (to_area_ % step == 0 && sizes_[axis].value() % (to_area_ / step * pack_size) == 0 &&
          to_area_ / step * strides_[axis] == from_area_.value()) {
        return true;
      }
    }
    return false;
  }

private:
  /// From the result's innermost axis outwards. Neighbours on both sides become one axis.
  void append(int size, int stride) {
    if (rank_ > 0 && stride == strides_[rank_ - 1] * sizes_[rank_ - 1].value()) {
      sizes_[rank_ - 1] = Divisor(sizes_[rank_ - 1].value() * size);
    } else if (size > 1) {
      sizes_[rank_] = Divisor(size);
      strides_[rank_++] = stride;
    }
  }

  Divisor from_area_;
  int to_area_;
  std::int64_t from_pitch_;
  int rank_ = 0;
  std::array<Divisor, max_permuted_axes> sizes_;
  std::array<int, max_permuted_axes> strides_{};
};

struct Permutation : Move {
  Sources sources;
  bool whole_packs = sources.keep_packs();
  Divisor area{static_cast<int>(to_shape.h * to_shape.w)};
  Divisor packs_per_row{static_cast<int>(padded(to_shape.c) / pack_size)};
  std::int64_t pixels = to_shape.pixels();
  std::int64_t sample_pitch = from_shape.h * from_shape.w * padded(from_shape.c);
  /// 2^shift consecutive threads take consecutive pixels.
  int shift = !whole_packs && to_shape.c > 1 &&
                      area.value() > 1 && sources.offset(0, 1) < sources.offset(1, 0)
                  ? 4
                  : 0;

  std::int64_t threads() const { return round_up(pixels, 1 << shift) * packs_per_row.value(); }
};

/// Bits is an integer of the elements' size.
template <class Bits> struct Permute : Permutation {
  __device__ void operator()(std::int64_t index) const {
    const auto [tile, column] = packs_per_row.divide(static_cast<int>(index >> shift));
    const std::int64_t row = (std::int64_t{tile} << shift) + (index & ((1 << shift) - 1));
    if (row >= pixels) {
      return;
    }
    const auto [n, pixel] = area.divide(static_cast<int>(row));
    const Bits* sample = static_cast<const Bits*>(from) + n * sample_pitch;
    Pack<Bits> result{};
    if (whole_packs) {
      result = load_pack<Bits>(sample + sources.offset(column * pack_size, pixel), 0);
    } else {
#pragma unroll
      for (int i = 0; i < pack_size; ++i) {
        if (const int channel = column * pack_size + i; channel < to_shape.c) {
          result.at[i] = sample[sources.offset(channel, pixel)];
        }
      }
    }
    store_pack(to, row * packs_per_row.value() + column, result);
  }
};

} // namespace

void permute(const Move& move, const std::vector<int>& shape, const std::vector<int>& order,
             cudaStream_t stream) {
  const Permutation permutation{move, Sources(move, shape, order)};
  if (move.dtype == BH_F32) {
    launch_flat(permutation.threads(), stream, Permute<std::uint32_t>{permutation});
  } else {
    launch_flat(permutation.threads(), stream, Permute<std::uint16_t>{permutation});
  }
}

} // namespace bh::cuda
