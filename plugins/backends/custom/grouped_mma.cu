// The forward pass and the data gradient of convolutions with groups, on mma.sync. A block lays its
// filters out in shared memory as a block-diagonal matrix for each tap, and its warps multiply only
// the 16x16 blocks that the groups touch. They read every tap in place, from one copy of a tile's
// source. With narrow groups it is memory-bound.
#include "backends/custom/warp_tiles.cuh"

namespace bh::custom {
namespace {

constexpr int channels = gathered_channels; // Of the result, and of the source at a time.
constexpr int zero_bytes = 2 * channels;    // Read by the taps that fall between source pixels.

struct FilterLayout {
  Groups groups;
  Divisor taps;
  Divisor packs; ///< Of one tap in global memory.
  int pitch;     ///< Of one result's row in shared memory, in elements.

  constexpr std::int64_t elements() const { return std::int64_t{pitch} * taps.value() * channels; }
};

template <class T> constexpr SharedPixels<T, channels> source_pixels(const WarpTiles& tiles) {
  return padded_pixels<T, channels>(tiles.h.span(), tiles.w.span());
}

template <class T, Pass P, int Lines> class GroupedGather {
  using Writer = TileWriter<T, P, Lines>;
  using Sums = float[Lines / 2][channels / 8][4];

public:
  static std::int64_t shared_bytes(const WarpTiles& tiles, const FilterLayout& layout) {
    return Writer::bytes + zero_bytes + tile_warps * source_pixels<T>(tiles).bytes() +
           layout.elements() * 2;
  }

  __device__ GroupedGather(const GatherArgs& args, const WarpTiles& tiles,
                           const FilterLayout& layout)
      : args_(args), tiles_(tiles), layout_(layout), pixels_(source_pixels<T>(tiles)),
        first_channel_(channel_set(tiles) * channels),
        sources_{layout.groups.sources_of(first_channel_, 16),
                 layout.groups.sources_of(first_channel_ + 16, 16)} {}

  __device__ void run() const {
    const Writer writer(args_, tiles_);
    walk_tiles(
        tiles_, [&](const Pixel& corner) { load(corner, first_source()); }, [&] { load_filters(); },
        [&](const Pixel& corner) {
          writer.prefetch(corner);
          multiply(corner);
        },
        [&](const Pixel& corner) { writer.write(corner); });
    writer.add_sums();
  }

private:
  __device__ int first_source() const { return sources_[0].first; }
  __device__ static char* zeros() { return dynamic_shared() + Writer::bytes; }
  __device__ static T* filters() { return reinterpret_cast<T*>(zeros() + zero_bytes); }
  __device__ char* source() const {
    return reinterpret_cast<char*>(filters() + layout_.elements()) + tile_warp() * pixels_.bytes();
  }

  __device__ void load(const Pixel& corner, int first) const {
    pixels_.load_source(source(), tiles_, args_.source, args_.geometry.source_channels, corner,
                        first);
  }

  /// As [tap][result][source].
  __device__ void load_filters() const {
    const auto thread = static_cast<int>(threadIdx.x);
    for (int i = thread; i < zero_bytes / 16 + layout_.elements() / pack_size; i += tile_threads) {
      reinterpret_cast<uint4*>(zeros())[i] = {};
    }
    __syncthreads();
    const Groups& groups = layout_.groups;
    const int first =
        P == Pass::forward ? first_channel_ : first_channel_ / groups.inputs * groups.outputs;
    const int end =
        P == Pass::forward ? min(first + channels, groups.count * groups.outputs) : sources_[1].end;
    const int packs_per_filter = layout_.taps.value() * layout_.packs.value();
#pragma unroll 2
    for (int i = thread; i < (end - first) * packs_per_filter; i += tile_threads) {
      const Pack<T> pack =
          cuda::load_pack<T>(args_.filter, std::int64_t{first} * packs_per_filter + i);
      const auto [rest, column] = layout_.packs.divide(i);
      const auto [filter, tap] = layout_.taps.divide(rest);
      place(pack, first + filter, tap, column * pack_size);
    }
    __syncthreads();
  }

  __device__ void place(const Pack<T>& pack, int filter, int tap, int first_input) const {
    const Groups& groups = layout_.groups;
    const Floats weights = cuda::convert_pack<float>(pack);
    const int x_channel = filter / groups.outputs * groups.inputs + first_input;
    const int matrix = P == Pass::forward ? tap : layout_.taps.value() - 1 - tap;
#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      const int row = (P == Pass::forward ? filter : x_channel + i) - first_channel_;
      const int column = (P == Pass::forward ? x_channel + i : filter) - first_source();
      if (first_input + i < groups.inputs && row >= 0 && row < channels) {
        filters()[(matrix * channels + row) * layout_.pitch + column] =
            static_cast<T>(weights.at[i]);
      }
    }
  }

  __device__ void multiply(const Pixel& corner) const {
    Sums sums{};
#pragma unroll 1
    for (int first = first_source(); first < sources_[1].end; first += channels) {
      if (first > first_source()) {
        __syncwarp();
        load(corner, first);
        finish_loads();
      }
#pragma unroll 1
      for (int r = 0; r < tiles_.h.kernel; ++r) {
        for (int s = 0; s < tiles_.w.kernel; ++s) {
          multiply_tap(r, s, first, sums);
        }
      }
    }
#pragma unroll
    for (int i = 0; i < Lines / 2 * 4; ++i) {
      Writer::staged().put_fragment(i / 4 * 16, i % 4 * 8, sums[i / 4][i % 4]);
    }
  }

  /// A fragment's 16 rows are two lines of the tile.
  __device__ void multiply_tap(int r, int s, int first, Sums& sums) const {
    const int lane = tile_lane();
    const int shift_h = P == Pass::data ? tiles_.h.spread - 1 : 0;
    const int shift_w = P == Pass::data ? tiles_.w.spread - 1 : 0;
    const int y = lane / 8 % 2 * tiles_.h.stride + r * tiles_.h.dilation;
    const int x = lane % 8 * tiles_.w.stride + s * tiles_.w.dilation;
    const bool hits = ((y & shift_h) | (x & shift_w)) == 0;
    const char* pixel =
        (hits ? source() + pixels_.offset(y >> shift_h, x >> shift_w) : zeros()) + lane / 16 * 16;
    const int fragment_step = hits ? pixels_.offset(2 * tiles_.h.stride >> shift_h, 0) : 0;
    const T* weights = filters() +
                       ((r * tiles_.w.kernel + s) * channels + lane % 16) * layout_.pitch + first -
                       first_source() + lane / 16 * pack_size;
#pragma unroll
    for (int k = 0; k < channels; k += 16) {
      if (first + k >= sources_[1].end) {
        break;
      }
      unsigned rows[Lines / 2][4];
#pragma unroll
      for (int i = 0; i < Lines / 2; ++i) {
        ldmatrix<false>(rows[i], pixel + i * fragment_step + k * sizeof(T));
      }
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        if (first + k < sources_[half].end && first + k + 16 > sources_[half].first) {
          unsigned columns[4];
          ldmatrix<false>(columns, weights + half * 16 * layout_.pitch + k);
#pragma unroll
          for (int i = 0; i < Lines; ++i) {
            mma_sync<T>(sums[i / 2][2 * half + i % 2], rows[i / 2], columns[i % 2],
                        columns[i % 2 + 2]);
          }
        }
      }
    }
  }

  const GatherArgs& args_;
  const WarpTiles& tiles_;
  const FilterLayout& layout_;
  SharedPixels<T, channels> pixels_;
  int first_channel_;
  Groups::Range sources_[2]; // Of each 16 results.
};

constexpr int blocks_per_sm = 3;

template <class T, Pass P, int Lines>
__global__ void __launch_bounds__(tile_threads, blocks_per_sm)
    grouped_gather(const __grid_constant__ GatherArgs args, const __grid_constant__ WarpTiles tiles,
                   const __grid_constant__ FilterLayout layout) {
  if constexpr (BH_HAS_MMA) {
    GroupedGather<T, P, Lines>(args, tiles, layout).run();
  }
}

template <class T, Pass P, int Lines> void add_engines(const Task& task, Engines& engines) {
  const Groups groups(task);
  const FilterLayout layout{
      groups, Divisor(task.geometry.taps()), Divisor(divide_up(groups.inputs, pack_size)),
      divide_up(groups.most_sources(channels), channels) * channels + pack_size};
  if (const std::int64_t bytes = GroupedGather<T, P, Lines>::shared_bytes(WarpTiles(task), layout);
      bytes <= task.max_shared_bytes) {
    add_tile_engines(task, engines,
                     {"grouped mma", true, divide_up(task.geometry.result_channels, channels),
                      blocks_per_sm, static_cast<int>(bytes)},
                     grouped_gather<T, P, Lines>, layout);
  }
}

} // namespace

void grouped_mma_engines(const Task& task, Engines& engines) {
  if (!is_half(task.dtype) || !WarpTiles::suit(task)) {
    return;
  }
  if (task.pass == Pass::weights) {
    grouped_mma_wgrad_engines(task, engines);
    return;
  }
  with_half_type(task.dtype, [&](auto zero) {
    using T = decltype(zero);
    (task.pass == Pass::data     ? add_engines<T, Pass::data, tile_lines(1)>
     : task.window.stride.h == 2 ? add_engines<T, Pass::forward, tile_lines(2)>
                                 : add_engines<T, Pass::forward, tile_lines(1)>)(task, engines);
  });
}

} // namespace bh::custom
