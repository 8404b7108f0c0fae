// The end of a forward pass or a data gradient: from the staged tile to the result, with what is
// fused on the way. A thread keeps 8 channels and walks down the tile's rows.
#pragma once

#include "common/cuda/row_passes.cuh"
#include "custom/staging.cuh"

namespace bh::custom {

/// The arguments of those two passes. Kernels take them as a __grid_constant__, so that the table
/// of parts can be indexed where it lies.
struct Gather {
  struct Part {
    const void* data;
    int packs_per_row;
  };

  Gather(const Geometry& shape, const Operands& operands)
      : geometry(shape), source(operands.first), filter(operands.second),
        result(operands.result.data), bias(operands.tail.bias), relu(operands.tail.relu),
        new_mask(operands.tail.new_mask), addend(operands.tail.addend), gate(operands.tail.gate),
        mean(operands.tail.mean), sums(operands.tail.sums) {
    for (std::size_t i = 0; i < operands.tail.x.size(); ++i) {
      x[i] = {operands.tail.x[i].data, divide_up(operands.tail.x[i].channels, pack_size)};
    }
  }

  Geometry geometry;
  const void* source;
  const void* filter;
  void* result;
  const void* bias;
  bool relu;
  std::uint8_t* new_mask;
  const void* addend;
  const std::uint8_t* gate;
  const float* mean;
  double* sums;
  Part x[most_channel_parts]{};
};

/// `PixelOf` gives the result's pixel for a row of the tile, or -1.
template <class T, int Rows, int Columns, int Threads> class TailWriter {
  static constexpr int lanes = Columns / pack_size;
  static constexpr int row_step = Threads / lanes;
  static constexpr int rows_per_thread = Rows / row_step;
  static constexpr int warps = Threads / 32;
  static constexpr int stage_bytes = Stage<Columns>::bytes(Rows);

public:
  static constexpr int shared_bytes =
      stage_bytes + warps * 2 * Columns * static_cast<int>(sizeof(float));

  __device__ TailWriter(const Gather& args, const Stage<Columns>& stage, int first_channel)
      : args_(args), stage_(stage), first_channel_(first_channel),
        lane_(static_cast<int>(threadIdx.x % lanes)),
        first_row_(static_cast<int>(threadIdx.x / lanes)),
        column_(first_channel / pack_size + lane_),
        packs_per_row_(args.geometry.result_channels / pack_size) {}

  /// Starts with a barrier, for the stage's sake.
  template <Pass P, class PixelOf> __device__ void write(PixelOf pixel_of) {
    const bool active = column_ < packs_per_row_;
    const Floats bias = active && args_.bias != nullptr
                            ? cuda::convert_pack<float>(cuda::load_pack<T>(args_.bias, column_))
                            : Floats{};
    meet<Threads>();
    if (active && P == Pass::data && args_.gate != nullptr) {
      write_gated(pixel_of);
    } else if (active) {
      write_plain(bias, pixel_of);
    }
    if (args_.sums != nullptr) {
      add_sums();
    }
  }

private:
  __device__ std::int64_t pack_of(int pixel) const {
    return std::int64_t{pixel} * packs_per_row_ + column_;
  }

  template <class PixelOf> __device__ void write_plain(const Floats& bias, PixelOf pixel_of) {
#pragma unroll 2
    for (int row = first_row_; row < Rows; row += row_step) {
      const int pixel = pixel_of(row);
      if (pixel < 0) {
        continue;
      }
      Floats value = stage_.pack(row, lane_ * pack_size);
#pragma unroll
      for (int i = 0; i < pack_size; ++i) {
        const float sum = value.at[i] + bias.at[i];
        sums_.first.at[i] += sum;
        sums_.second.at[i] += sum * sum;
        value.at[i] = args_.relu && sum <= 0 ? 0.0F : sum;
      }
      const Pack<T> result = cuda::convert_pack<T>(value);
      cuda::store_pack(args_.result, pack_of(pixel), result);
      if (args_.new_mask != nullptr) {
        args_.new_mask[pack_of(pixel)] = cuda::relu_mask(result);
      }
    }
  }

  struct Loaded {
    Pack<T> addend;
    Pack<T> x;
    unsigned bits;
    int pixel;
  };

  /// Issues several rows' loads before it uses any.
  template <class PixelOf> __device__ void write_gated(PixelOf pixel_of) {
    constexpr int unroll = rows_per_thread > 4 && sizeof(T) == 2 ? 4 : 2;
    const bool summed = args_.sums != nullptr;
    int part = 0;
    int x_column = column_;
    for (; summed && x_column >= args_.x[part].packs_per_row; ++part) {
      x_column -= args_.x[part].packs_per_row;
    }
    const Gather::Part x = args_.x[part];
    const Floats mean = summed ? cuda::load_pack<float>(args_.mean, column_) : Floats{};
#pragma unroll 1
    for (int row = first_row_; row < Rows; row += unroll * row_step) {
      Loaded loaded[unroll]{};
#pragma unroll
      for (int i = 0; i < unroll; ++i) {
        const int pixel = loaded[i].pixel = pixel_of(row + i * row_step);
        if (pixel >= 0) {
          loaded[i].bits = args_.gate[pack_of(pixel)];
        }
        if (pixel >= 0 && args_.addend != nullptr) {
          loaded[i].addend = cuda::load_pack<T>(args_.addend, pack_of(pixel));
        }
        if (pixel >= 0 && summed) {
          loaded[i].x =
              cuda::load_pack<T>(x.data, std::int64_t{pixel} * x.packs_per_row + x_column);
        }
      }
#pragma unroll
      for (int i = 0; i < unroll; ++i) {
        if (loaded[i].pixel >= 0) {
          write_gated_row(row + i * row_step, loaded[i], mean);
        }
      }
    }
  }

  __device__ void write_gated_row(int row, const Loaded& in, const Floats& mean) {
    Floats value = stage_.pack(row, lane_ * pack_size);
#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      value.at[i] = cuda::gate(value.at[i] + static_cast<float>(in.addend.at[i]), in.bits, i);
      sums_.first.at[i] += value.at[i];
      sums_.second.at[i] += value.at[i] * (static_cast<float>(in.x.at[i]) - mean.at[i]);
    }
    cuda::store_pack(args_.result, pack_of(in.pixel), cuda::convert_pack<T>(value));
  }

  /// Over the warp, then the block, and then in fp64 over the grid.
  __device__ void add_sums() {
    sums_.reduce_in_warp(lanes);
    float* by_warp = stage_.data + stage_bytes / sizeof(float);
    if (threadIdx.x % 32 < lanes) {
      float* own = by_warp + threadIdx.x / 32 * 2 * Columns;
      cuda::store_pack(own, lane_, sums_.first);
      cuda::store_pack(own + Columns, lane_, sums_.second);
    }
    meet<Threads>();
    const int channels = args_.geometry.result_channels;
    double* copy = args_.sums + std::size_t{blockIdx.x % cuda::channel_sum_copies} * 2 * channels;
    for (int i = static_cast<int>(threadIdx.x); i < 2 * Columns; i += Threads) {
      float total = 0;
#pragma unroll
      for (int warp = 0; warp < warps; ++warp) {
        total += by_warp[warp * 2 * Columns + i];
      }
      if (const int channel = first_channel_ + i % Columns; channel < channels) {
        atomicAdd(copy + i / Columns * channels + channel, static_cast<double>(total));
      }
    }
  }

  const Gather& args_;
  Stage<Columns> stage_;
  int first_channel_;
  int lane_;
  int first_row_;
  int column_;
  int packs_per_row_;
  cuda::Sums sums_{};
};

/// The block's tile in a kernel whose rows are consecutive places of one phase. Blocks that read
/// the same rows are neighbours, so that all but the first find them in L2.
struct GatherTile {
  __device__ GatherTile(const Geometry& geometry, int rows, int columns) {
    const unsigned column_tiles = (geometry.result_channels + columns - 1) / columns;
    first_row = static_cast<int>(blockIdx.x / column_tiles) * rows;
    first_channel = static_cast<int>(blockIdx.x % column_tiles) * columns;
    phase_h = static_cast<int>(blockIdx.y) / geometry.w.phases;
    phase_w = static_cast<int>(blockIdx.y) % geometry.w.phases;
    h = geometry.h.taps(phase_h);
    w = geometry.w.taps(phase_w);
  }

  int first_row;
  int first_channel;
  int phase_h;
  int phase_w;
  Taps h;
  Taps w;
};

} // namespace bh::custom
