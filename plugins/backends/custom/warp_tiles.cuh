// What the kernels for groups share: a warp's walk over its tiles, its copies and its epilogue.
#pragma once

#include "backends/custom/epilogue.cuh"
#include "backends/custom/warp_staging.cuh"
#include "backends/custom/warp_tiles.hpp"
#include "backends/custom/wgrad_epilogue.cuh"

namespace bh::custom {

__device__ inline int tile_lane() { return static_cast<int>(threadIdx.x % 32); }
__device__ inline int tile_warp() { return static_cast<int>(threadIdx.x / 32); }
__device__ inline int channel_set(const WarpTiles& tiles) {
  return static_cast<int>(blockIdx.x) % tiles.channel_sets;
}
__device__ inline int band(const WarpTiles& tiles) {
  return static_cast<int>(blockIdx.x) / tiles.channel_sets;
}

/// An activation in global memory.
struct Image {
  const void* data;
  int lines;
  int columns;
  int channels; ///< Padded.
};

/// A rectangle of pixels in shared memory, with `Channels` of each.
template <class T, int Channels> struct SharedPixels {
  int lines;
  int columns;
  int pixel_bytes;
  int line_bytes;

  constexpr int bytes() const { return lines * line_bytes; }
  constexpr int offset(int line, int column) const {
    return line * line_bytes + column * pixel_bytes;
  }

  /// The warp starts to fill it, with zeros for what lies outside the image.
  __device__ void load(char* to, const Image& image, const Pixel& first, int first_channel) const {
    constexpr int chunk = 16 / sizeof(T);
    constexpr int chunks = Channels / chunk;
    const int channel = first_channel + tile_lane() % chunks * chunk;
    const std::int64_t line_step = std::int64_t{image.columns} * image.channels;
    const T* corner = static_cast<const T*>(image.data) + channel +
                      (std::int64_t{first.n} * image.lines + first.h) * line_step;
#pragma unroll 1
    for (int column = tile_lane() / chunks; column < columns; column += 32 / chunks) {
      const bool inside = channel < image.channels && holds(first.w + column, image.columns);
      const T* from = corner + std::int64_t{first.w + column} * image.channels;
      char* top = to + offset(0, column) + tile_lane() % chunks * 16;
      for (int line = 0; line < lines; ++line, from += line_step) {
        cp_async_16(top + line * line_bytes, from, inside && holds(first.h + line, image.lines));
      }
    }
  }

  /// The same with the source pixels under the tile whose first result is `corner`.
  __device__ void load_source(char* to, const WarpTiles& tiles, const void* data, int channels,
                              const Pixel& corner, int first_channel) const {
    load(to, {data, tiles.h.source, tiles.w.source, channels},
         {corner.n, tiles.h.first_source(corner.h), tiles.w.first_source(corner.w)}, first_channel);
  }

private:
  __device__ static bool holds(int position, int extent) {
    return static_cast<unsigned>(position) < static_cast<unsigned>(extent);
  }
};

/// For ldmatrix: with a pack of padding for each pixel, against bank conflicts.
template <class T, int Channels>
constexpr SharedPixels<T, Channels> padded_pixels(int lines, int columns) {
  constexpr int pixel_bytes = (Channels + pack_size) * sizeof(T);
  return {lines, columns, pixel_bytes, columns * pixel_bytes};
}

__device__ inline void finish_loads() {
  cp_async_commit();
  cp_async_wait<0>();
  __syncwarp();
}

/// The whole block calls this. Each function but `prepare`, which runs once while the first loads
/// are under way, takes a tile's corner. `finish` runs during the next tile's loads.
template <class Load, class Prepare, class Multiply, class Finish>
__device__ void walk_tiles(const WarpTiles& tiles, Load load, Prepare prepare, Multiply multiply,
                           Finish finish) {
  const int step = tiles.bands * tile_warps;
  int index = band(tiles) * tile_warps + tile_warp();
  cuda::wait_for_prior_grids();
  if (index < tiles.count) {
    load(tiles.corner(index));
  }
  prepare();
#pragma unroll 1
  for (; index < tiles.count; index += step) {
    finish_loads();
    multiply(tiles.corner(index));
    __syncwarp();
    if (index + step < tiles.count) {
      load(tiles.corner(index + step));
    }
    finish(tiles.corner(index));
  }
  cuda::launch_dependent_grids();
}

/// The result channels of a block, in a forward pass or a data gradient.
inline constexpr int gathered_channels = 32;

/// It takes the start of the block's shared memory. A staged row is line * 8 + column.
template <class T, Pass P, int Lines> class TileWriter {
  using Writer = EpilogueWriter<T, gathered_channels>;
  using Staged = WarpStagingTile<T, gathered_channels>;
  static constexpr int sums_bytes = tile_warps * Writer::warp_sums * sizeof(float);
  static constexpr int stage_bytes = Staged::bytes(Lines * tile_columns);

public:
  static constexpr int bytes = sums_bytes + tile_warps * stage_bytes;

  __device__ TileWriter(const GatherArgs& args, const WarpTiles& tiles)
      : writer_(args, channel_set(tiles) * gathered_channels), tiles_(tiles) {
    // A warp may have no tile.
    reinterpret_cast<float2*>(dynamic_shared())[threadIdx.x] = {};
  }

  /// All warps' stages, which are free until the first tile is multiplied.
  __device__ static char* stages() { return dynamic_shared() + sums_bytes; }
  __device__ static Staged staged() { return Staged(stages() + tile_warp() * stage_bytes); }

  __device__ void prefetch(const Pixel& corner) const {
    writer_.template prefetch<P, Lines>(pixels_of(corner));
  }

  __device__ void write(const Pixel& corner) const {
    writer_.template write<P, Lines>(
        [](int line) {
          return staged().pack(line * tile_columns + column(), Writer::own_column());
        },
        pixels_of(corner), sums() + tile_warp() * Writer::warp_sums, false);
  }

  __device__ void add_sums() const { writer_.template add_sums<tile_threads>(sums()); }

private:
  __device__ static float* sums() { return reinterpret_cast<float*>(dynamic_shared()); }
  __device__ static int column() { return tile_lane() / Writer::lanes; }

  __device__ auto pixels_of(const Pixel& corner) const {
    const int x = corner.w + column();
    const unsigned lines = x >= 0 && x < tiles_.w.result ? tiles_.h.result : 0;
    return [=, width = tiles_.w.result, top = corner.n * tiles_.h.result](int line) {
      const int y = corner.h + line;
      return static_cast<unsigned>(y) < lines ? (top + y) * width + x : -1;
    };
  }

  Writer writer_;
  const WarpTiles& tiles_;
};

/// One of the kernels for groups.
struct TileKernel {
  std::string name;
  bool tensor_cores;
  int channel_sets;
  int blocks_per_sm; ///< As its registers allow.
  int shared_bytes;
};

/// Adds its engines, if it fits. `function` takes Args, the tiles, and `more`.
template <class Args, class... More>
void add_tile_engines(const Task& task, Engines& engines, const TileKernel& kernel,
                      void (*function)(Args, WarpTiles, More...), More... more) {
  constexpr bool weights = std::is_same_v<Args, WgradArgs>;
  const int resident = task.resident_blocks(kernel.blocks_per_sm, kernel.shared_bytes);
  if (resident == 0) {
    return;
  }
  for (const WarpTiles& tiles : WarpTiles(task).shared_out(kernel.channel_sets, resident)) {
    const int blocks = tiles.bands * tiles.channel_sets;
    const LaunchConfig grid{dim3(blocks), tile_threads, kernel.shared_bytes};
    const auto run = [=](const Stream& stream, const Operands& operands) {
      if constexpr (weights) {
        const WgradArgs args(task, operands, true);
        launch(function, grid, stream, args, tiles, more...);
        add_partials(args, tiles.bands, stream, Groups(task).inputs);
      } else {
        launch(function, grid, stream, GatherArgs(task.geometry, operands), tiles, more...);
      }
    };
    engines.push_back({{kernel.name + ", " + std::to_string(blocks) + " blocks",
                        weights ? partial_bytes(task, tiles.bands) : 0, kernel.tensor_cores, run},
                       static_cast<double>(blocks)});
  }
}

/// After a barrier, the sum of the float `index` of each warp's shared memory.
__device__ inline float sum_of_warps(int index, int warp_bytes) {
  float total = 0;
#pragma unroll
  for (int warp = 0; warp < tile_warps; ++warp) {
    total += reinterpret_cast<const float*>(dynamic_shared() + warp * warp_bytes)[index];
  }
  return total;
}

} // namespace bh::custom
