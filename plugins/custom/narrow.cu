// Forward and data gradient from at most 8 channels, directly from a patch: each mma.sync takes
// two taps of 16 pixels. A block makes one rectangle for 8 or 64 channels. With 8 it is bound by
// device memory; with 64 and a large window, by shared memory.
#include "custom/patch.cuh"
#include "custom/tail.cuh"

namespace bh::custom {
namespace {

constexpr int threads = 256;

/// Each channel's taps, with zeros to make an even number, and one more against bank conflicts.
constexpr int filter_pitch(const Geometry& geometry) { return (geometry.taps() + 1) / 2 * 2 + 1; }

template <class T, int Columns, Pass P>
__device__ void load_filters(const Gather& args, int first_channel, uint4* filters) {
  const int taps = args.geometry.taps();
  const int channels = args.geometry.result_channels;
  const int pitch = filter_pitch(args.geometry);
  const auto* filter = static_cast<const T*>(args.filter);
  for (int row = static_cast<int>(threadIdx.x / 32); row < Columns; row += threads / 32) {
    const int channel = first_channel + row;
    if constexpr (P == Pass::forward) {
      for (int tap = static_cast<int>(threadIdx.x % 32); tap < pitch; tap += 32) {
        const bool valid = channel < channels && tap < taps;
        copy_chunk(filters + row * pitch + tap,
                   filter + (valid ? (std::int64_t{channel} * taps + tap) * pack_size : 0), valid);
      }
    } else {
#pragma unroll 3
      for (int i = static_cast<int>(threadIdx.x % 32); i < pitch * pack_size; i += 32) {
        const int tap = i / pack_size;
        reinterpret_cast<T*>(filters + row * pitch)[i] =
            channel < channels && tap < taps
                ? filter[(std::int64_t{i % pack_size} * taps + tap) * channels + channel]
                : T{};
      }
    }
  }
}

template <class T, int Rows, int Columns, Pass P>
__global__ void __launch_bounds__(threads, Columns == 8 ? 4 : 2)
    narrow_gather(const __grid_constant__ Gather args, const __grid_constant__ Patches patches) {
  if constexpr (BH_HAS_MMA) {
    constexpr int down = Rows / (threads / 32) / 16;
    const Geometry& geometry = args.geometry;
    const int pitch = filter_pitch(geometry);
    auto* patch = reinterpret_cast<uint4*>(dynamic_shared());
    uint4* filters = patch + patches.patch_pixels;
    auto* tap_places = reinterpret_cast<int*>(filters + Columns * pitch);
    const Place first = patches.corner(static_cast<int>(blockIdx.x));
    const int first_channel = static_cast<int>(blockIdx.y) * Columns;
    patches.load(geometry, args.source, first, patch);
    load_filters<T, Columns, P>(args, first_channel, filters);
    commit_copies();
    for (int tap = static_cast<int>(threadIdx.x); tap < pitch; tap += threads) {
      tap_places[tap] = patches.place_of_tap(geometry, min(tap, geometry.taps() - 1));
    }
    const int lane = static_cast<int>(threadIdx.x % 32);
    const int first_row = static_cast<int>(threadIdx.x / 32) * down * 16;
    const uint4* pixels[down];
#pragma unroll
    for (int i = 0; i < down; ++i) {
      pixels[i] = patch + patches.place_of_row(geometry, first_row + i * 16 + lane % 16);
    }
    await_copies<0>();
    __syncthreads();

    float sums[down][Columns / 8][4]{};
    for (int tap = 0; tap < geometry.taps(); tap += 2) {
      const int place = tap_places[tap + lane / 16];
      unsigned weights[Columns / 8][2];
#pragma unroll
      for (int j = 0; j < Columns / 8; ++j) {
        load_matrices<false>(weights[j], filters + (j * 8 + lane % 8) * pitch + tap + lane / 8 % 2);
      }
#pragma unroll
      for (int i = 0; i < down; ++i) {
        unsigned rows[4];
        load_matrices<false>(rows, pixels[i] + place);
#pragma unroll
        for (int j = 0; j < Columns / 8; ++j) {
          warp_multiply<T>(sums[i][j], rows, weights[j][0], weights[j][1]);
        }
      }
    }
    __syncthreads();
    const Stage<Columns> stage(patch);
#pragma unroll
    for (int i = 0; i < down * Columns / 8; ++i) {
      stage.put_fragment(first_row + i % down * 16, i / down * 8, sums[i % down][i / down]);
    }
    TailWriter<T, Rows, Columns, threads>(args, stage, first_channel)
        .template write<P>([&](int row) { return patches.pixel(geometry, first, row); });
  }
}

template <class T, int Rows, int Columns, Pass P> void offer(const Task& task, Offers& offers) {
  const Geometry& geometry = task.geometry;
  const int channel_tiles = divide_up(geometry.result_channels, Columns);
  for (const int shift : {4, 5, 6}) {
    const Patches patches(geometry, Rows, shift);
    const std::int64_t pitch = filter_pitch(geometry);
    const std::int64_t bytes =
        std::max<std::int64_t>((patches.patch_pixels + Columns * pitch) * 16 + pitch * 4,
                               TailWriter<T, Rows, Columns, threads>::shared_bytes);
    if (bytes > task.most_shared_bytes || channel_tiles > USHRT_MAX) {
      continue;
    }
    const Grid grid{dim3(patches.count, channel_tiles), threads, static_cast<int>(bytes)};
    const auto run = [=](const Lane& lane, const Operands& operands) {
      launch(narrow_gather<T, Rows, Columns, P>, grid, lane, Gather(geometry, operands), patches);
    };
    offers.push_back({{"narrow " + patches.name(), 0, true, run},
                      static_cast<double>(patches.count) * (patches.patch_pixels + Rows)});
  }
}

template <class T, Pass P> void offer_by_width(const Task& task, Offers& offers) {
  if (task.geometry.result_channels <= 16) {
    offer<T, 512, 8, P>(task, offers);
    offer<T, 1024, 8, P>(task, offers);
  } else {
    offer<T, 256, 64, P>(task, offers);
  }
}

} // namespace

Offers narrow_offers(const Task& task) {
  Offers offers;
  if (Patches::suit(task) && task.pass != Pass::weights) {
    with_half_type(task.dtype, [&](auto zero) {
      (task.pass == Pass::forward ? offer_by_width<decltype(zero), Pass::forward>
                                  : offer_by_width<decltype(zero), Pass::data>)(task, offers);
    });
  }
  return offers;
}

} // namespace bh::custom
