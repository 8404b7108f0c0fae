// Slicing, padding and resizing, each of which maps every axis on its own. One thread owns a pack
// of the result and gathers what it needs, so the gradients need no atomics. Memory-bound, but for
// channels that move by other than whole packs, which are loaded one by one.
#include "common/cuda/extents.cuh"
#include "common/cuda/indexing.hpp"
#include "common/cuda/packs.cuh"

#include <climits>

namespace bh::cuda {
namespace {

/// What a kernel knows of a move, with a map for each axis.
template <class Axis> struct Mapped : Move {
  Axis channels;
  Axis down;
  Axis across;
  Extents source{from_shape};
  Extents result{to_shape};

  /// The first pack of a source pixel.
  __device__ std::int64_t line(int image, int y, int x) const {
    return source.pack({image, 0, 0, 0}, y, x);
  }
};

/// `make` takes the axis's number, and its sizes in the source and in the result.
template <class Make> auto map_axes(const Move& move, Make make) {
  const auto axis = [&](int number, std::int64_t Shape::* size) {
    return make(number, static_cast<int>(move.from_shape.*size),
                static_cast<int>(move.to_shape.*size));
  };
  return Mapped<decltype(make(0, 0, 0))>{move, axis(0, &Shape::c), axis(1, &Shape::h),
                                         axis(2, &Shape::w)};
}

/// An axis on which each result has one source at most.
struct Selection {
  int count; ///< Of sources.
  int start;
  int step = 1;
  PadMode mode = PadMode::constant;
  bool inverse = false; ///< Source j goes to start + j * step.

  /// -1 for none.
  __device__ int source(int i) const {
    const int j = inverse ? (i - start) / step : start + i * step;
    if (j >= 0 && j < count) {
      return !inverse || start + j * step == i ? j : -1;
    }
    return mode == PadMode::reflect ? (j < 0 ? -j : 2 * (count - 1) - j)
           : mode == PadMode::edge  ? (j < 0 ? 0 : count - 1)
           : mode == PadMode::wrap  ? (j % count + count) % count
                                    : -1;
  }

  /// Whether the 8 results from `first` on are one pack of the source.
  __device__ bool keeps_pack(int first) const {
    return !inverse && step == 1 && start % pack_size == 0 && start + first >= 0 &&
           start + first + pack_size <= count;
  }
};

template <class T> struct Select : Mapped<Selection> {
  float fill;

  __device__ void operator()(std::int64_t pack) const {
    const Pixel place = result.place(static_cast<int>(pack));
    const int y = down.source(place.y);
    const int x = across.source(place.x);
    const bool inside = y >= 0 && x >= 0;
    const T* pixel =
        static_cast<const T*>(from) + (inside ? line(place.image, y, x) * pack_size : 0);
    const int first = place.column * pack_size;
    const int real = static_cast<int>(to_shape.c) - first;
    if (inside && real >= pack_size && channels.keeps_pack(first)) {
      store_pack(to, pack, load_pack<T>(pixel + channels.start + first, 0));
      return;
    }
    Floats value;
#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      const int channel = inside && i < real ? channels.source(first + i) : -1;
      value.at[i] = channel >= 0 ? static_cast<float>(pixel[channel]) : i < real ? fill : 0.0F;
    }
    store_pack(to, pack, convert_pack<T>(value));
  }
};

void select(const Mapped<Selection>& axes, float fill, cudaStream_t stream) {
  with_gpu_type(axes.dtype, [&](auto zero) {
    launch_flat(packs_of(axes.to_shape), stream, Select<decltype(zero)>{axes, fill});
  });
}

// On the next two kinds of axis, result i is the weighted sum of tap(i, k) for each k in taps(i).

/// One of weight 0 is not read, and may lie outside.
struct WeightedTap {
  int source;
  float weight;
};

/// The gradient of padding that repeats its input: the copies of element i.
struct Copies {
  static constexpr bool maps_channels = true;

  int padded_size;
  int size;
  int before;
  PadMode mode;

  __device__ bool is_identity() const { return padded_size == size; }

  __device__ Range taps(int i) const {
    if (mode == PadMode::edge) {
      return {i == 0 ? 0 : before + i, i == size - 1 ? padded_size : before + i + 1};
    }
    if (mode == PadMode::wrap) {
      return {-((before + i) / size), (padded_size - 1 - before - i) / size + 1};
    }
    return {i > 0 && i <= before ? -1 : 0,
            i < size - 1 && before + 2 * (size - 1) - i < padded_size ? 2 : 1};
  }

  __device__ WeightedTap tap(int i, int k) const {
    return {mode == PadMode::edge   ? k
            : mode == PadMode::wrap ? before + i + k * size
            : k == 0                ? before + i
                                    : before - i + (k < 0 ? 0 : 2 * (size - 1)),
            1};
  }
};

/// Output j lies at (slope * j + offset) / unit. In integers, so that every floor is exact.
/// Index holds twice the product of the two sizes.
template <class Index> struct Interpolation {
  static constexpr bool maps_channels = false;

  Interpolation(const Resize& rule, int inputs, int outputs)
      : in(inputs), out(outputs), bilinear(rule.bilinear), backward(rule.backward), slope(in),
        unit(out) {
    if (rule.coordinates == Coordinates::half_pixel) {
      offset = bilinear ? in - out : in;
      slope *= 2;
      unit *= 2;
    } else if (rule.coordinates == Coordinates::align_corners) {
      slope = in - 1;
      unit = std::max(out - 1, 1);
    }
    inverse_unit = 1 / static_cast<float>(unit);
  }

  __device__ Range taps(int i) const {
    if (backward) {
      return {first_output_from(bilinear ? i - 1 : i), first_output_from(i + 1)};
    }
    const auto below = static_cast<int>(position(i) / unit);
    return {below, below + (bilinear ? 2 : 1)};
  }

  __device__ WeightedTap tap(int i, int k) const {
    const Index distance = position(backward ? k : i) - (backward ? i : k) * unit;
    return {k, bilinear ? static_cast<float>(unit - max(distance, -distance)) * inverse_unit : 1};
  }

  __device__ Index position(int output) const {
    return min(max(slope * output + offset, Index{0}), (in - 1) * unit);
  }

  /// The first output that lies at or after an input.
  __device__ int first_output_from(int input) const {
    return input <= 0 ? 0
           : input >= in
               ? out
               : static_cast<int>(min((input * unit - offset + slope - 1) / slope, Index{out}));
  }

  int in;
  int out;
  bool bilinear;
  bool backward;
  Index slope;
  Index unit;
  Index offset = 0;
  float inverse_unit = 1;
};

template <class Axis> struct Accumulate : Mapped<Axis> {
  __device__ void operator()(std::int64_t pack) const {
    const Pixel place = this->result.place(static_cast<int>(pack));
    const Range rows = this->down.taps(place.y);
    const Range columns = this->across.taps(place.x);
    Floats sum{};
#pragma unroll 1
    for (int row = rows.begin; row < rows.end; ++row) {
      const WeightedTap y = this->down.tap(place.y, row);
#pragma unroll 1
      for (int column = columns.begin; column < columns.end; ++column) {
        const WeightedTap x = this->across.tap(place.x, column);
        if (y.weight != 0 && x.weight != 0) {
          sum = sum + read(this->line(place.image, y.source, x.source), place.column) *
                          (y.weight * x.weight);
        }
      }
    }
    store_floats(this->to, this->dtype, pack, sum);
  }

  __device__ Floats read(std::int64_t line, int column) const {
    if constexpr (Axis::maps_channels) {
      if (!this->channels.is_identity()) {
        Floats sums{};
#pragma unroll
        for (int i = 0; i < pack_size; ++i) {
          const int channel = column * pack_size + i;
          const Range taps = channel < this->to_shape.c ? this->channels.taps(channel) : Range{};
#pragma unroll 1
          for (int k = taps.begin; k < taps.end; ++k) {
            sums.at[i] += load_float(this->from, this->dtype,
                                     line * pack_size + this->channels.tap(channel, k).source);
          }
        }
        return sums;
      }
    }
    return load_floats(this->from, this->dtype, line + column);
  }
};

template <class Axis> void accumulate(const Mapped<Axis>& axes, cudaStream_t stream) {
  launch_flat(packs_of(axes.to_shape), stream, Accumulate<Axis>{axes});
}

} // namespace

void strided_slice(const Move& move, const Slice& slice, cudaStream_t stream) {
  const auto make = [&](int axis, int sources, int /*results*/) {
    const int start = slice.start[axis];
    return slice.backward && slice.step[axis] == 1
               ? Selection{sources, -start}
               : Selection{sources, start, slice.step[axis], PadMode::constant, slice.backward};
  };
  select(map_axes(move, make), 0, stream);
}

void pad(const Move& move, const Padding& padding, cudaStream_t stream) {
  if (padding.backward && padding.mode != PadMode::constant) {
    const auto make = [&](int axis, int sources, int results) {
      return Copies{sources, results, padding.before[axis], padding.mode};
    };
    accumulate(map_axes(move, make), stream);
    return;
  }
  const auto make = [&](int axis, int sources, int /*results*/) {
    const int before = padding.before[axis];
    return Selection{sources, padding.backward ? before : -before, 1, padding.mode};
  };
  select(map_axes(move, make), padding.value, stream);
}

void resize(const Move& move, const Resize& rule, cudaStream_t stream) {
  const auto with_index = [&]<class Index>(Index) {
    const auto make = [&](int /*axis*/, int sources, int results) {
      return rule.backward ? Interpolation<Index>(rule, results, sources)
                           : Interpolation<Index>(rule, sources, results);
    };
    accumulate(map_axes(move, make), stream);
  };
  if (std::max(move.from_shape.h * move.to_shape.h, move.from_shape.w * move.to_shape.w) <
      INT_MAX / 4) {
    with_index(int{});
  } else {
    with_index(std::int64_t{});
  }
}

} // namespace bh::cuda
