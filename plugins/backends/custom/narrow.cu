// Forward and data gradient from few channels, directly from a patch: each mma.sync takes
// two taps of 16 pixels. A block makes tiles for 8 to 64 channels, and loads the next one's
// patch meanwhile. Bound by device memory or, with a large window, by shared memory.
#include "backends/custom/epilogue.cuh"
#include "backends/custom/patch.cuh"
#include "backends/custom/warp_staging.cuh"

namespace bh::custom {
namespace {

constexpr int threads = 256;
constexpr int warps = threads / 32;

/// Each channel's taps, with zeros to make an even number, and one more against bank conflicts.
constexpr int filter_pitch(const Patches& patches) { return (patches.taps + 1) / 2 * 2 + 1; }

/// One warp loads a channel's filter. Before sm_80 nothing calls it.
[[maybe_unused]] __device__ void load_filter(const GatherArgs& args, const Patches& patches,
                                             int channel, uint4* slots) {
  const int taps = args.geometry.taps() * patches.packs;
  const bool exists = channel < args.geometry.result_channels;
  const int pitch = filter_pitch(patches);
  const int lane = static_cast<int>(threadIdx.x % 32);
  const auto source = [&](int tap, bool valid) {
    return static_cast<const uint4*>(args.filter) +
           (valid ? std::int64_t{channel} * taps + tap : 0);
  };
  if (patches.paired) {
    const int width = args.geometry.w.kernel;
    for (int i = lane; i < 2 * pitch; i += 32) {
      const int column = i % (2 * patches.w.kernel);
      const int tap = i / (2 * patches.w.kernel) * width + column;
      const bool valid = exists && column < width && tap < taps;
      cp_async_8(reinterpret_cast<uint2*>(slots) + i, source(tap, valid), valid);
    }
  } else {
    for (int tap = lane; tap < pitch; tap += 32) {
      const bool valid = exists && tap < taps;
      cp_async_16(slots + tap, source(tap, valid), valid);
    }
  }
}

/// For the data gradient, the block transposes the filters of its channels.
template <int Columns>
__device__ void load_transposed(const GatherArgs& args, const Patches& patches, int first_channel,
                                uint4* slots) {
  constexpr int packs = Columns / pack_size;
  const Geometry& geometry = args.geometry;
  const int terms = filter_pitch(patches) * pack_size;
#pragma unroll 2
  for (int i = static_cast<int>(threadIdx.x); i < terms * packs; i += threads) {
    const int term = i / packs;
    const int row = i % packs * pack_size;
    const int tap = term / geometry.source_channels;
    const std::int64_t filter_tap = term % geometry.source_channels * geometry.taps() + tap;
    const auto pack =
        tap < geometry.taps() && first_channel + row < geometry.result_channels
            ? cuda::load_pack<std::uint16_t>(
                  args.filter,
                  (filter_tap * geometry.result_channels + first_channel + row) / pack_size)
            : Pack<std::uint16_t>{};
#pragma unroll
    for (int j = 0; j < pack_size; ++j) {
      reinterpret_cast<std::uint16_t*>(slots)[(row + j) * terms + term] = pack.at[j];
    }
  }
}

template <class T, int Rows, int Columns, Pass P, int WarpRows = Rows / warps> class NarrowGather {
  using Writer = EpilogueWriter<T, Columns>;
  using Staged = WarpStagingTile<T, Columns>;
  static constexpr int sums_bytes = warps * Writer::warp_sums * sizeof(float);
  static constexpr int epilogue_bytes = sums_bytes + Staged::bytes(Rows);

public:
  static std::int64_t shared_bytes(const Patches& patches, int patch_count) {
    const std::int64_t pitch = filter_pitch(patches);
    return epilogue_bytes +
           ((Columns + 1) * pitch + std::int64_t{patches.slots} * patch_count) * 16;
  }

  __device__ NarrowGather(const GatherArgs& args, const Patches& patches)
      : args_(args), patches_(patches), pitch_(filter_pitch(patches)),
        filters_(reinterpret_cast<uint4*>(dynamic_shared() + epilogue_bytes)) {}

  __device__ void run() const {
    const Geometry& geometry = args_.geometry;
    const int first_channel = static_cast<int>(blockIdx.y) * Columns;
    const int blocks = static_cast<int>(gridDim.x);
    for (int tap = static_cast<int>(threadIdx.x); tap < pitch_; tap += threads) {
      tap_slots()[tap] = patches_.slot_of_tap(geometry, min(tap, patches_.taps - 1));
    }
    cuda::wait_for_prior_grids();
    load_patch(static_cast<int>(blockIdx.x), 0);
    if constexpr (P == Pass::data) {
      load_transposed<Columns>(args_, patches_, first_channel, filters_);
    } else {
      for (int row = warp(); row < Columns; row += warps) {
        load_filter(args_, patches_, first_channel + row, filters_ + row * pitch_);
      }
    }
    const Writer writer(args_, first_channel);
    auto* sums = reinterpret_cast<float*>(dynamic_shared());
#pragma unroll 1
    for (int index = static_cast<int>(blockIdx.x), buffer = 0; index < patches_.count;
         index += blocks, buffer ^= 1) {
      cp_async_commit();
      cp_async_wait<0>();
      __syncthreads();
      if (index + blocks < patches_.count) {
        load_patch(index + blocks, buffer ^ 1);
      } else {
        cuda::launch_dependent_grids();
      }
      multiply(patch(buffer));
      const Pixel first = patches_.corner(index);
      writer.template write<P, WarpRows * Writer::lanes / 32>(
          [&](int i) { return staged().pack(own_row(i), Writer::own_column()); },
          [&](int i) { return patches_.pixel(geometry, first, own_row(i)); },
          sums + warp() * Writer::warp_sums, index < blocks);
    }
    writer.template add_sums<threads>(sums);
  }

private:
  __device__ static int warp() { return static_cast<int>(threadIdx.x / 32); }
  __device__ static int lane() { return static_cast<int>(threadIdx.x % 32); }
  __device__ static int own_row(int i) {
    return warp() * WarpRows + (i * 32 + lane()) / Writer::lanes;
  }
  __device__ static Staged staged() { return Staged(dynamic_shared() + sums_bytes); }
  __device__ int* tap_slots() const { return reinterpret_cast<int*>(filters_ + Columns * pitch_); }
  __device__ uint4* patch(int buffer) const {
    return filters_ + (Columns + 1) * pitch_ + buffer * patches_.slots;
  }

  __device__ void load_patch(int index, int buffer) const {
    patches_.load(args_.geometry, args_.source, patches_.corner(index), patch(buffer));
  }

  /// Leaves the products in the warp's rows of the stage.
  __device__ void multiply(const uint4* slots) const {
    constexpr int down = WarpRows / 16;
    const uint4* pixels[down];
#pragma unroll
    for (int i = 0; i < down; ++i) {
      pixels[i] =
          slots + patches_.slot_of_row(args_.geometry, warp() * WarpRows + i * 16 + lane() % 16);
    }
    float sums[down][Columns / 8][4]{};
    constexpr int at_once = std::min(Columns, 16); // Filters in one ldmatrix.
    const uint4* filter =
        filters_ + (lane() / 16 * 8 + lane() % 8) % at_once * pitch_ + lane() / 8 % 2;
#pragma unroll(Columns < 64 ? 2 : 1)
    for (int tap = 0; tap < patches_.taps; tap += 2) {
      const int slot = tap_slots()[tap + lane() / 16];
      unsigned weights[Columns / at_once][at_once / 4];
#pragma unroll
      for (int j = 0; j < Columns / at_once; ++j) {
        ldmatrix<false>(weights[j], filter + j * at_once * pitch_ + tap);
      }
#pragma unroll
      for (int i = 0; i < down; ++i) {
        unsigned rows[4];
        ldmatrix<false>(rows, pixels[i] + slot);
#pragma unroll
        for (int j = 0; j < Columns / 8; ++j) {
          mma_sync<T>(sums[i][j], rows, weights[j / 2][j % 2 * 2], weights[j / 2][j % 2 * 2 + 1]);
        }
      }
    }
#pragma unroll
    for (int i = 0; i < down * Columns / 8; ++i) {
      staged().put_fragment(warp() * WarpRows + i % down * 16, i / down * 8,
                            sums[i % down][i / down]);
    }
    __syncwarp();
  }

  const GatherArgs& args_;
  const Patches& patches_;
  int pitch_;
  uint4* filters_;
};

template <int Columns> constexpr int blocks_per_sm = Columns == 8 ? 4 : Columns == 16 ? 3 : 2;

template <class T, int Rows, int Columns, Pass P>
__global__ void __launch_bounds__(threads, blocks_per_sm<Columns>)
    narrow_gather(const __grid_constant__ GatherArgs args,
                  const __grid_constant__ Patches patches) {
  if constexpr (BH_HAS_MMA) {
    NarrowGather<T, Rows, Columns, P>(args, patches).run();
  }
}

template <class T, int Rows, int Columns, Pass P>
void add_engines(const Task& task, Engines& engines) {
  const Geometry& geometry = task.geometry;
  const int channel_tiles = divide_up(geometry.result_channels, Columns);
  for (const int shift : {4, 5, 6}) {
    const Patches patches(task, Rows, shift);
    for (const bool persistent : {true, false}) {
      const std::int64_t bytes =
          NarrowGather<T, Rows, Columns, P>::shared_bytes(patches, persistent ? 2 : 1);
      const int resident = task.resident_blocks(blocks_per_sm<Columns>, bytes);
      const int resident_blocks = std::max(1, resident / channel_tiles);
      if (resident == 0 || channel_tiles > USHRT_MAX ||
          (persistent && resident_blocks >= patches.count)) {
        continue;
      }
      const LaunchConfig grid{dim3(persistent ? resident_blocks : patches.count, channel_tiles),
                              threads, static_cast<int>(bytes)};
      const auto run = [=](const Stream& stream, const Operands& operands) {
        launch(narrow_gather<T, Rows, Columns, P>, grid, stream, GatherArgs(geometry, operands),
               patches);
      };
      const std::string blocks =
          persistent ? ", " + std::to_string(resident_blocks * channel_tiles) + " blocks" : "";
      engines.push_back({{"narrow " + patches.name() + blocks, 0, true, run},
                         patches.count * (persistent ? 0.9 : 1) * (patches.slots + Rows)});
    }
  }
}

template <class T, Pass P> void add_by_width(const Task& task, Engines& engines) {
  const int channels = task.geometry.result_channels;
  if (channels <= 8) {
    add_engines<T, 512, 8, P>(task, engines);
    add_engines<T, 1024, 8, P>(task, engines);
  } else if (channels <= 16) {
    add_engines<T, 512, 16, P>(task, engines);
  } else if (channels <= 32) {
    add_engines<T, 256, 32, P>(task, engines);
    add_engines<T, 512, 32, P>(task, engines);
  } else {
    add_engines<T, 256, 64, P>(task, engines);
  }
}

} // namespace

void narrow_engines(const Task& task, Engines& engines) {
  if (Patches::suit(task) && task.pass != Pass::weights) {
    with_half_type(task.dtype, [&](auto zero) {
      (task.pass == Pass::forward ? add_by_width<decltype(zero), Pass::forward>
                                  : add_by_width<decltype(zero), Pass::data>)(task, engines);
    });
  }
}

} // namespace bh::custom
