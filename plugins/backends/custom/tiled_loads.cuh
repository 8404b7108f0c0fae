// How the mma and fma kernels fill their tiles: 16 bytes for each copy, 64 bytes of the sum for
// each step. Taps and channels form one index, so that few channels waste nothing.
#pragma once

#include "backends/custom/epilogue.cuh"
#include "backends/custom/wgrad_epilogue.cuh"

namespace bh::custom {

inline constexpr int tiled_threads = 256;

/// An operand's `Extent` rows or columns. Its lines run along K unless it is `MnMajor`, and are
/// padded against bank conflicts.
template <class T, int Extent, bool MnMajor> struct Tile {
  using Element = T;
  static constexpr int extent = Extent;
  static constexpr bool mn_major = MnMajor;
  static constexpr int chunk = 16 / sizeof(T);
  static constexpr int depth = 4 * chunk;
  static constexpr int pitch = MnMajor ? Extent + 8 : depth + chunk;
  static constexpr int elements = (MnMajor ? depth : Extent) * pitch;
  static constexpr int chunks_per_line = (MnMajor ? Extent : depth) / chunk;
  static constexpr int copies = Extent * 4 / tiled_threads; ///< For each thread.

  /// Where this thread's i-th copy goes.
  __device__ static int line(int i) {
    return static_cast<int>(threadIdx.x / chunks_per_line) + i * (tiled_threads / chunks_per_line);
  }
  __device__ static int offset() { return static_cast<int>(threadIdx.x % chunks_per_line) * chunk; }

  __device__ static void copy(T* tile, int i, const void* tensor, std::int64_t index, bool valid) {
    cp_async_16(tile + line(i) * pitch + offset(),
                static_cast<const T*>(tensor) + (valid ? index : 0), valid);
  }
};

template <class T, int Rows, int Columns, Pass P> class GatherLoads {
public:
  using A = Tile<T, Rows, false>;
  using B = Tile<T, Columns, P == Pass::data>;
  using Writer = BlockEpilogue<T, Rows, Columns, tiled_threads>;
  using Arguments = GatherArgs;
  static constexpr int epilogue_bytes = Writer::shared_bytes;

  __device__ GatherLoads(const GatherArgs& args, const Divisor& channels, int /*steps_per_split*/)
      : args_(args), tile_(GatherTile::of_block(args.geometry, Rows, Columns)), channels_(channels),
        taps_per_line_(args.geometry.w.phases == 1 ? args.geometry.w.kernel
                                                   : max(tile_.w.count, 1)),
        terms_(tile_.h.count * tile_.w.count * channels.value()) {
    const Geometry& geometry = args.geometry;
#pragma unroll
    for (int i = 0; i < A::copies; ++i) {
      const int row = tile_.first_row + A::line(i);
      const Pixel at = geometry.position(row);
      origins_[i] = {row < geometry.rows ? at.n : -1, at.h * geometry.h.stride + tile_.h.offset,
                     at.w * geometry.w.stride + tile_.w.offset};
    }
  }

  __device__ int steps() const { return (terms_ + A::depth - 1) / A::depth; }

  __device__ void load(int step, T* a, T* b) const {
    const Geometry& geometry = args_.geometry;
    const int term = step * A::depth + A::offset();
    const auto [tap, channel] = channels_.divide(term);
    const auto [tap_h, tap_w] = taps_per_line_.divide(tap);
#pragma unroll
    for (int i = 0; i < A::copies; ++i) {
      const int line = origins_[i].h + tap_h * geometry.h.offset_step;
      const int column = origins_[i].w + tap_w * geometry.w.offset_step;
      const bool valid =
          term < terms_ && origins_[i].n >= 0 && geometry.h.holds(line) && geometry.w.holds(column);
      A::copy(a, i, args_.source, geometry.source_index(origins_[i].n, line, column) + channel,
              valid);
    }
#pragma unroll
    for (int i = 0; i < B::copies; ++i) {
      if constexpr (P == Pass::forward) {
        const int filter = tile_.first_channel + B::line(i);
        B::copy(b, i, args_.filter, std::int64_t{filter} * terms_ + term,
                term < terms_ && filter < geometry.result_channels);
      } else {
        load_mn_major(step * B::depth + B::line(i), i, b);
      }
    }
  }

  __device__ void sum_bias(const T* /*a*/) {}

  __device__ void finish(const StagingTile<Columns>& stage) const {
    Writer::template write<P>(args_, stage, tile_.first_channel, [&](int row) {
      return args_.geometry.pixel(tile_.first_row + row, tile_.phase_h, tile_.phase_w);
    });
  }

private:
  __device__ void load_mn_major(int term, int i, T* b) const {
    const Geometry& geometry = args_.geometry;
    const auto [own_tap, filter] = channels_.divide(term);
    const auto [tap_h, tap_w] = taps_per_line_.divide(own_tap);
    const int tap = (tile_.h.first + tap_h * geometry.h.tap_step) * geometry.w.kernel +
                    tile_.w.first + tap_w * geometry.w.tap_step;
    const int channel = tile_.first_channel + B::offset();
    B::copy(b, i, args_.filter,
            std::int64_t{filter * geometry.taps() + tap} * geometry.result_channels + channel,
            term < terms_ && channel < geometry.result_channels);
  }

  const GatherArgs& args_;
  GatherTile tile_;
  Divisor channels_;
  Divisor taps_per_line_;
  int terms_;
  Pixel origins_[A::copies]; // Under the first tap; n is -1 beyond the last row.
};

template <class T, int Rows, int Columns> class GradientLoads {
public:
  using A = Tile<T, Rows, true>;
  using B = Tile<T, Columns, true>;
  using Arguments = WgradArgs;
  static constexpr int epilogue_bytes = StagingTile<Columns>::bytes(Rows);

  __device__ GradientLoads(const WgradArgs& args, const Divisor& channels, int steps_per_split)
      : args_(args) {
    const Geometry& geometry = args.geometry;
    const unsigned row_tiles = (geometry.result_channels + Rows - 1) / Rows;
    first_filter_ = static_cast<int>(blockIdx.x % row_tiles) * Rows;
    first_element_ = static_cast<int>(blockIdx.x / row_tiles) * Columns;
    first_row_ = static_cast<int>(blockIdx.y) * steps_per_split * A::depth;
    steps_ = min(steps_per_split, (geometry.rows - first_row_ + A::depth - 1) / A::depth);
    const auto [tap, channel] = channels.divide(first_element_ + B::offset());
    channel_ = tap < geometry.taps() ? channel : -1;
    shift_h_ = tap / geometry.w.kernel * geometry.h.offset_step + geometry.h.lowest;
    shift_w_ = tap % geometry.w.kernel * geometry.w.offset_step + geometry.w.lowest;
  }

  __device__ int steps() const { return steps_; }

  __device__ void load(int step, T* a, T* b) const {
    const Geometry& geometry = args_.geometry;
    const int first = first_row_ + step * A::depth;
    const int filter = first_filter_ + A::offset();
#pragma unroll
    for (int i = 0; i < A::copies; ++i) {
      const int row = first + A::line(i);
      A::copy(a, i, args_.dy, std::int64_t{row} * geometry.result_channels + filter,
              row < geometry.rows && filter < geometry.result_channels);
    }
#pragma unroll
    for (int i = 0; i < B::copies; ++i) {
      const Pixel at = geometry.position(first + B::line(i));
      const int line = at.h * geometry.h.stride + shift_h_;
      const int column = at.w * geometry.w.stride + shift_w_;
      B::copy(b, i, args_.x, geometry.source_index(at.n, line, column) + channel_,
              channel_ >= 0 && at.n < geometry.samples && geometry.h.holds(line) &&
                  geometry.w.holds(column));
    }
  }

  /// The first column of tiles also sums dy, for the bias.
  __device__ void sum_bias(const T* a) {
    if (sums_bias()) {
      float sum = 0;
#pragma unroll
      for (int i = 0; i < A::depth; ++i) {
        sum += static_cast<float>(a[i * A::pitch + threadIdx.x]);
      }
      bias_ += sum;
    }
  }

  __device__ void finish(const StagingTile<Columns>& stage) const {
    const Geometry& geometry = args_.geometry;
    if (const int filter = first_filter_ + static_cast<int>(threadIdx.x);
        sums_bias() && filter < geometry.result_channels) {
      args_.put_bias(blockIdx.y, filter, bias_);
    }
    write_gradient<Rows, tiled_threads>(args_, stage, first_filter_, [&](int column) {
      return first_element_ + column < geometry.taps() * geometry.source_channels
                 ? first_element_ + column
                 : -1;
    });
  }

private:
  __device__ bool sums_bias() const {
    return args_.dbias.data != nullptr && first_element_ == 0 && threadIdx.x < Rows;
  }

  const WgradArgs& args_;
  int first_filter_;
  int first_element_;
  int first_row_;
  int steps_;
  int channel_; // Of this thread's copies of x, or -1 beyond the filter's end.
  int shift_h_;
  int shift_w_;
  float bias_ = 0;
};

} // namespace bh::custom
