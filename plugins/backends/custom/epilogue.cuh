// The epilogue of a forward pass or a data gradient: from the staged tile to the result, with what
// is fused on the way. A thread keeps 8 channels and walks down the tile's rows.
#pragma once

#include "backends/custom/gather.cuh"
#include "common/cuda/affine.cuh"
#include "common/cuda/gates.cuh"
#include "common/cuda/row_sums.cuh"

namespace bh::custom {

/// Batch norm's statistics must be those of the values that it reads, or its result is not centred.
template <class T> __device__ Floats as_stored(const Floats& values) {
  return cuda::convert_pack<float>(cuda::convert_pack<T>(values));
}

/// One thread's part. For its i-th row, `fetch(i)` gives the staged sums, and `pixel_of(i)` the
/// result's pixel or -1.
template <class T, int Columns, bool HasGelu = false> class EpilogueWriter {
public:
  static constexpr int lanes = Columns / pack_size;
  static constexpr int warp_sums = 2 * Columns; ///< Floats of shared memory for each warp.

  __device__ EpilogueWriter(const GatherArgs& args, int first_channel)
      : args_(args), first_channel_(first_channel) {}

  /// The first of this thread's 8 in the tile.
  __device__ static int own_column() { return static_cast<int>(threadIdx.x % lanes) * pack_size; }

  /// Asks L2 for what `write` will read. Two threads share a sector, and so take turns by row.
  template <Pass P, int Rows, class PixelOf> __device__ void prefetch(PixelOf pixel_of) const {
    constexpr bool backward = P == Pass::data;
    const void* operand = backward && has_gelu() ? args_.gelu_input : args_.addend;
    const bool masked = backward && args_.mask != nullptr;
    const bool summed = backward && args_.sums != nullptr;
    if ((operand == nullptr && !masked && !summed) || !is_active()) {
      return;
    }
    const Column x = summed ? x_column() : Column{};
#pragma unroll 2
    for (int i = 0; i < Rows; i += 2) {
      if (const int pixel = pixel_of(i + static_cast<int>(threadIdx.x % 2)); pixel >= 0) {
        if (masked) {
          cuda::prefetch_to_l2(args_.mask + pack_of(pixel));
        }
        if (operand != nullptr) {
          cuda::prefetch_to_l2(static_cast<const Pack<T>*>(operand) + pack_of(pixel));
        }
        if (summed) {
          cuda::prefetch_to_l2(x.at(pixel));
        }
      }
    }
  }

  /// Leaves the warp's sums in `kept`, added to those there unless it is the `first` tile.
  template <Pass P, int Rows, class Fetch, class PixelOf>
  __device__ void write(Fetch fetch, PixelOf pixel_of, float* kept, bool first) const {
    cuda::Sums sums{};
    if (is_active() && has_gelu()) {
      write_gelu<P, Rows>(fetch, pixel_of);
    } else if (is_active() && P == Pass::data && (args_.mask != nullptr || args_.sums != nullptr)) {
      write_drelu<Rows>(fetch, pixel_of, sums);
    } else if (is_active() && P == Pass::forward && args_.affine.channels > 0) {
      write_affine<Rows>(fetch, pixel_of);
    } else if (is_active()) {
      write_plain<P, Rows>(fetch, pixel_of, sums);
    }
    if (args_.sums == nullptr) {
      return;
    }
    sums.reduce_in_warp(lanes);
    if (const int lane = static_cast<int>(threadIdx.x % 32); lane < lanes) {
      keep(kept, lane, sums.first, first);
      keep(kept + Columns, lane, sums.second, first);
    }
  }

  /// Adds up what the warps kept, and adds that in fp64 to the grid's sums.
  template <int Threads>
  __device__ void add_sums(const float* by_warp, unsigned thread = threadIdx.x) const {
    if (args_.sums == nullptr) {
      return;
    }
    named_barrier<Threads>();
    const int channels = args_.geometry.result_channels;
    const unsigned band = blockIdx.x / ((channels + Columns - 1) / Columns);
    double* copy = args_.sums + std::size_t{band % cuda::channel_sum_copies} * 2 * channels;
    for (int i = static_cast<int>(thread); i < warp_sums; i += Threads) {
      float total = 0;
#pragma unroll
      for (int warp = 0; warp < Threads / 32; ++warp) {
        total += by_warp[warp * warp_sums + i];
      }
      if (const int channel = first_channel_ + i % Columns; channel < channels) {
        atomicAdd(copy + i / Columns * channels + channel, static_cast<double>(total));
      }
    }
  }

private:
  /// This thread's channels of batch norm's input.
  struct Column {
    const Pack<T>* first;
    int packs_per_row;

    __device__ const Pack<T>* at(int pixel) const {
      return first + static_cast<unsigned>(pixel * packs_per_row);
    }
  };

  struct Loaded {
    Pack<T> addend;
    Pack<T> x;
    unsigned bits;
    int pixel;
  };

  __device__ bool has_gelu() const { return HasGelu && args_.gelu != Gating::none; }
  __device__ unsigned column() const {
    return static_cast<unsigned>(first_channel_) / pack_size + threadIdx.x % lanes;
  }
  __device__ unsigned packs_per_row() const {
    return static_cast<unsigned>(args_.geometry.result_channels) / pack_size;
  }
  __device__ bool is_active() const { return column() < packs_per_row(); }
  __device__ unsigned pack_of(int pixel) const { return pixel * packs_per_row() + column(); }

  __device__ Floats own_bias() const {
    return args_.bias != nullptr
               ? cuda::convert_pack<float>(cuda::load_pack<T>(args_.bias, column()))
               : Floats{};
  }

  __device__ Column x_column() const {
    int part = 0;
    int own = static_cast<int>(column());
    for (; args_.sums != nullptr && own >= args_.x[part].packs_per_row; ++part) {
      own -= args_.x[part].packs_per_row;
    }
    return {static_cast<const Pack<T>*>(args_.x[part].data) + own, args_.x[part].packs_per_row};
  }

  __device__ static void keep(float* kept, int lane, Floats sums, bool first) {
    const Floats before = first ? Floats{} : cuda::load_pack<float>(kept, lane);
#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      sums.at[i] += before.at[i];
    }
    cuda::store_pack(kept, lane, sums);
  }

  template <Pass P, int Rows, class Fetch, class PixelOf>
  __device__ void write_plain(Fetch fetch, PixelOf pixel_of, cuda::Sums& sums) const {
    constexpr bool forward = P == Pass::forward;
    const Floats bias = own_bias();
#pragma unroll 2
    for (int row = 0; row < Rows; ++row) {
      const int pixel = pixel_of(row);
      if (pixel < 0) {
        continue;
      }
      Floats value = fetch(row);
      if (args_.bias != nullptr || args_.relu) {
#pragma unroll
        for (int i = 0; i < pack_size; ++i) {
          const float sum = value.at[i] + bias.at[i];
          value.at[i] = forward && args_.relu && sum <= 0 ? 0.0F : sum;
        }
        if (forward && args_.sums != nullptr) {
          value = as_stored<T>(value);
        }
      }
      if (forward && args_.sums != nullptr) {
#pragma unroll
        for (int i = 0; i < pack_size; ++i) {
          sums.first.at[i] += value.at[i];
          sums.second.at[i] += value.at[i] * value.at[i];
        }
      }
      const Pack<T> result = cuda::convert_pack<T>(value);
      cuda::store_pack(args_.result, pack_of(pixel), result);
      if (forward && args_.new_mask != nullptr) {
        args_.new_mask[pack_of(pixel)] = cuda::relu_mask(result);
      }
    }
  }

  /// Calls load(loaded) for several rows before it calls store(sums, loaded) for any.
  template <int Rows>
  __device__ static void in_batches(auto fetch, auto pixel_of, auto load, auto store) {
    constexpr int unroll = Rows >= 4 && sizeof(T) == 2 && Columns > 8 ? 4 : 2;
    static_assert(Rows % unroll == 0);
#pragma unroll 1
    for (int row = 0; row < Rows; row += unroll) {
      Loaded loaded[unroll]{};
#pragma unroll
      for (int i = 0; i < unroll; ++i) {
        loaded[i].pixel = pixel_of(row + i);
        load(loaded[i]);
      }
#pragma unroll
      for (int i = 0; i < unroll; ++i) {
        if (loaded[i].pixel >= 0) {
          store(fetch(row + i), loaded[i]);
        }
      }
    }
  }

  /// Unless there is no such tensor, or no such pixel.
  __device__ void load_own(Pack<T>& to, const void* tensor, int pixel) const {
    if (pixel >= 0 && tensor != nullptr) {
      to = cuda::load_pack<T>(tensor, pack_of(pixel));
    }
  }

  template <int Rows, class Fetch, class PixelOf>
  __device__ void write_affine(Fetch fetch, PixelOf pixel_of) const {
    const cuda::AffineColumn<T> map(args_.affine, args_.bias, column());
    in_batches<Rows>(
        fetch, pixel_of, [&](Loaded& in) { load_own(in.addend, args_.addend, in.pixel); },
        [&](const Floats& value, const Loaded& in) {
          cuda::store_pack(args_.result, pack_of(in.pixel), map(value, in.addend));
        });
  }

  template <Pass P, int Rows, class Fetch, class PixelOf>
  __device__ void write_gelu(Fetch fetch, PixelOf pixel_of) const {
    constexpr bool forward = P == Pass::forward;
    const Floats bias = forward ? own_bias() : Floats{};
    const auto store = [&](const Floats& value, const Loaded& in) {
      const Pack<T> x = forward ? cuda::convert_pack<T>(value + bias) : in.x;
      if (forward && args_.gelu_input != nullptr) {
        cuda::store_pack(args_.gelu_input, pack_of(in.pixel), x);
      }
      const Floats y = forward
                           ? cuda::gated(args_.gelu, cuda::convert_pack<float>(x))
                           : value * cuda::gated_slope(args_.gelu, cuda::convert_pack<float>(x));
      cuda::store_pack(args_.result, pack_of(in.pixel), cuda::convert_pack<T>(y));
    };
    in_batches<Rows>(
        fetch, pixel_of,
        [&](Loaded& in) { load_own(in.x, forward ? nullptr : args_.gelu_input, in.pixel); }, store);
  }

  template <int Rows, class Fetch, class PixelOf>
  __device__ void write_drelu(Fetch fetch, PixelOf pixel_of, cuda::Sums& sums) const {
    const bool summed = args_.sums != nullptr;
    const Column x = x_column();
    const Floats mean = summed ? cuda::load_pack<float>(args_.mean, column()) : Floats{};
    const auto load = [&](Loaded& in) {
      if (in.pixel >= 0) {
        in.bits = args_.mask != nullptr ? args_.mask[pack_of(in.pixel)] : 0xFFU;
      }
      load_own(in.addend, args_.addend, in.pixel);
      if (in.pixel >= 0 && summed) {
        in.x = *x.at(in.pixel);
      }
    };
    in_batches<Rows>(fetch, pixel_of, load, [&](const Floats& value, const Loaded& in) {
      write_drelu_row(value, in, mean, sums);
    });
  }

  __device__ void write_drelu_row(Floats value, const Loaded& in, const Floats& mean,
                                  cuda::Sums& sums) const {
    const Floats addend = cuda::convert_pack<float>(in.addend);
    const Floats x = cuda::convert_pack<float>(in.x);
#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      value.at[i] = cuda::masked(value.at[i] + addend.at[i], in.bits, i);
      sums.first.at[i] += value.at[i];
      sums.second.at[i] += value.at[i] * (x.at[i] - mean.at[i]);
    }
    cuda::store_pack(args_.result, pack_of(in.pixel), cuda::convert_pack<T>(value));
  }

  const GatherArgs& args_;
  int first_channel_;
};

/// For a block that makes one tile, and stages all of it in fp32.
template <class T, int Rows, int Columns, int Threads> struct BlockEpilogue {
  using Writer = EpilogueWriter<T, Columns>;
  static constexpr int stage_bytes = StagingTile<Columns>::bytes(Rows);
  static constexpr int shared_bytes =
      stage_bytes + Threads / 32 * Writer::warp_sums * static_cast<int>(sizeof(float));

  /// Starts with a barrier, for the stage's sake. `pixel_of` takes a row of the tile.
  template <Pass P, class PixelOf>
  __device__ static void write(const GatherArgs& args, const StagingTile<Columns>& stage,
                               int first_channel, PixelOf pixel_of) {
    constexpr int row_step = Threads / Writer::lanes;
    const auto row = [](int i) {
      return static_cast<int>(threadIdx.x) / Writer::lanes + i * row_step;
    };
    float* by_warp = stage.data + stage_bytes / sizeof(float);
    const Writer writer(args, first_channel);
    cuda::launch_dependent_grids();
    named_barrier<Threads>();
    writer.template write<P, Rows / row_step>(
        [&](int i) {
          const Floats staged = stage.pack(row(i), Writer::own_column());
          return P == Pass::forward && args.sums != nullptr ? as_stored<T>(staged) : staged;
        },
        [&](int i) { return pixel_of(row(i)); }, by_warp + threadIdx.x / 32 * Writer::warp_sums,
        true);
    writer.template add_sums<Threads>(by_warp);
  }
};

} // namespace bh::custom
