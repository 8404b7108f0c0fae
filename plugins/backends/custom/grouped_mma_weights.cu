// The weight gradient of convolutions with groups, on mma.sync. A block sums over its tiles the
// products of 16 channels of dy and 16 of x, for up to 9 taps, and keeps those within a group.
#include "backends/custom/warp_tiles.cuh"

namespace bh::custom {
namespace {

constexpr int side = 16;
constexpr int held_taps = 9;
constexpr int held_sums = side * held_taps * side;
constexpr int blocks_per_sm = 4;

/// A set of channels is [filters][sources][taps], each in as many blocks as it needs.
struct Blocks {
  Groups groups;
  Divisor of_sources;
  Divisor of_taps;
  int warp_bytes;
};

template <class T> class GroupedWeights {
public:
  __device__ GroupedWeights(const WgradArgs& args, const WarpTiles& tiles, const Blocks& blocks)
      : args_(args), tiles_(tiles), blocks_(blocks),
        x_(padded_pixels<T, side>(tiles.h.span(), tiles.w.span())),
        dy_(padded_pixels<T, side>(tiles.h.size, tile_columns)) {
    const auto [rest, tap_block] = blocks.of_taps.divide(channel_set(tiles));
    const auto [filter_block, source_block] = blocks.of_sources.divide(rest);
    first_filter_ = filter_block * side;
    first_source_ = blocks.groups.sources_of(first_filter_, side).first + source_block * side;
    first_tap_ = tap_block * held_taps;
    sums_bias_ = tap_block == 0 && source_block == 0;
#pragma unroll
    for (int i = 0; i < held_taps; ++i) {
      const int tap = first_tap_ + i;
      tap_offsets_[i] = x_.offset(tap / tiles.w.kernel * tiles.h.dilation,
                                  tap % tiles.w.kernel * tiles.w.dilation);
    }
  }

  __device__ void run() {
    walk_tiles(
        tiles_, [&](const Pixel& corner) { load(corner); }, [] {},
        [&](const Pixel&) { multiply(); }, [](const Pixel&) {});
    stage();
    __syncthreads();
    write();
  }

private:
  __device__ char* own_memory() const {
    return dynamic_shared() + tile_warp() * blocks_.warp_bytes;
  }

  __device__ void load(const Pixel& corner) const {
    const Geometry& geometry = args_.geometry;
    x_.load_source(own_memory(), tiles_, args_.x, geometry.source_channels, corner, first_source_);
    dy_.load(own_memory() + x_.bytes(),
             {args_.dy, tiles_.h.result, tiles_.w.result, geometry.result_channels}, corner,
             first_filter_);
  }

  /// Each product sums over two lines of the tile.
  __device__ void multiply() {
    constexpr unsigned ones = std::is_same_v<T, __half> ? 0x3C003C00 : 0x3F803F80;
    const int column = tile_lane() % 8;
    const char* x = own_memory() + tile_lane() / 8 % 2 * 16;
#pragma unroll 1
    for (int line = tile_lane() / 16; line < tiles_.h.size; line += 2) {
      unsigned dy[4];
      ldmatrix<true>(dy, x + x_.bytes() + dy_.offset(line, column));
      mma_sync<T>(bias_sums_, dy, ones, ones);
      const char* pixel = x + x_.offset(line * tiles_.h.stride, column * tiles_.w.stride);
#pragma unroll
      for (int i = 0; i < held_taps; ++i) {
        if (first_tap_ + i < args_.geometry.taps()) {
          unsigned sources[4];
          ldmatrix<true>(sources, pixel + tap_offsets_[i]);
          mma_sync<T>(sums_[i][0], dy, sources[0], sources[2]);
          mma_sync<T>(sums_[i][1], dy, sources[1], sources[3]);
        }
      }
    }
  }

  /// As [tap][filter][source], and then the bias's.
  __device__ void stage() const {
    auto* own = reinterpret_cast<float*>(own_memory());
    const int row = tile_lane() / 4;
#pragma unroll
    for (int i = 0; i < 4 * held_taps; ++i) {
      const float* two = sums_[i / 4][i % 2] + i / 2 % 2 * 2;
      *reinterpret_cast<float2*>(own + (i / 2 * 8 + row) * side + i % 2 * 8 +
                                 tile_lane() % 4 * 2) = {two[0], two[1]};
    }
    if (tile_lane() % 4 == 0) {
      own[held_sums + row] = bias_sums_[0];
      own[held_sums + row + 8] = bias_sums_[2];
    }
  }

  __device__ void write() const {
    const Groups& groups = blocks_.groups;
    const int taps = args_.geometry.taps();
    const auto thread = static_cast<int>(threadIdx.x);
    float* partials = args_.partials + band(tiles_) * args_.split_elements;
    for (int i = thread; i < side * side; i += tile_threads) {
      const int filter = first_filter_ + i / side;
      // A filter of the padding has only zeros, which it takes from the last group's channels.
      const int group = min(filter / groups.outputs, groups.count - 1);
      const int input = first_source_ + i % side - group * groups.inputs;
      if (filter >= args_.geometry.result_channels || input < 0 || input >= groups.inputs) {
        continue;
      }
      for (int tap = first_tap_; tap < min(taps, first_tap_ + held_taps); ++tap) {
        partials[(std::int64_t{filter} * taps + tap) * groups.inputs + input] =
            sum_of_warps((tap - first_tap_) * side * side + i, blocks_.warp_bytes);
      }
    }
    if (sums_bias_ && thread < min(side, args_.geometry.result_channels - first_filter_)) {
      args_.put_bias(band(tiles_), first_filter_ + thread,
                     sum_of_warps(held_sums + thread, blocks_.warp_bytes));
    }
  }

  const WgradArgs& args_;
  const WarpTiles& tiles_;
  const Blocks& blocks_;
  SharedPixels<T, side> x_;
  SharedPixels<T, side> dy_;
  int first_filter_;
  int first_source_;
  int first_tap_;
  bool sums_bias_;
  int tap_offsets_[held_taps];
  float sums_[held_taps][2][4]{};
  float bias_sums_[4]{};
};

template <class T>
__global__ void __launch_bounds__(tile_threads, blocks_per_sm)
    grouped_weights(const __grid_constant__ WgradArgs args, const __grid_constant__ WarpTiles tiles,
                    const __grid_constant__ Blocks blocks) {
  if constexpr (BH_HAS_MMA) {
    GroupedWeights<T>(args, tiles, blocks).run();
  }
}

} // namespace

void grouped_mma_wgrad_engines(const Task& task, Engines& engines) {
  with_half_type(task.dtype, [&](auto zero) {
    using T = decltype(zero);
    const Groups groups(task);
    const WarpTiles tiles(task);
    const int loaded_bytes = padded_pixels<T, side>(tiles.h.span(), tiles.w.span()).bytes() +
                             padded_pixels<T, side>(tiles.h.size, tile_columns).bytes();
    const Blocks blocks{groups, Divisor(divide_up(groups.most_sources(side), side)),
                        Divisor(divide_up(task.geometry.taps(), held_taps)),
                        std::max<int>(loaded_bytes, (held_sums + side) * sizeof(float))};
    const int sets = divide_up(task.geometry.result_channels, side) * blocks.of_sources.value() *
                     blocks.of_taps.value();
    add_tile_engines(task, engines,
                     {"grouped mma", true, sets, blocks_per_sm, tile_warps * blocks.warp_bytes},
                     grouped_weights<T>, blocks);
  });
}

} // namespace bh::custom
