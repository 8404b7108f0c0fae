// The weight gradient over few channels, directly from patches. Each mma.sync takes two taps'
// channels, 8 filters and 16 pixels. The tap after the last reads ones, and so gives the bias's
// gradient. A warp owns 10 taps and a share of the pixels; a block owns 8 to 32 filters, sums over
// many tiles, loading each while it multiplies the one before, and is one split. Bound by
// device memory for 8 filters, else by shared memory.
#include "backends/custom/patch.cuh"
#include "backends/custom/wgrad_epilogue.cuh"

#include <set>

namespace bh::custom {
namespace {

constexpr int pairs_per_warp = 5;
constexpr int taps_per_warp = 2 * pairs_per_warp;
constexpr int max_warps = 16;

constexpr int tap_groups(const Patches& patches) { return patches.taps / taps_per_warp + 1; }

template <class T, int Filters> class NarrowGradient {
public:
  static constexpr int rows = 8192 / Filters;
  static constexpr int packs = Filters / pack_size;
  static constexpr int dy_pitch = packs | 1;

  __device__ NarrowGradient(const WgradArgs& args, const Patches& patches)
      : args_(args), patches_(patches), ones_(reinterpret_cast<uint4*>(dynamic_shared())),
        lane_(static_cast<int>(threadIdx.x % 32)),
        first_filter_(static_cast<int>(blockIdx.y) * Filters) {
    const int groups = tap_groups(patches);
    const int warp = static_cast<int>(threadIdx.x / 32);
    first_tap_ = warp % groups * taps_per_warp;
    share_ = warp / groups;
    shares_ = static_cast<int>(blockDim.x / 32) / groups;
#pragma unroll
    for (int i = 0; i < pairs_per_warp; ++i) {
      const int tap = first_tap_ + 2 * i + lane_ / 8 % 2;
      tap_slots_[i] = tap < patches.taps ? patches.slot_of_tap(args.geometry, tap) : -1;
    }
    if (threadIdx.x < pack_size) {
      reinterpret_cast<T*>(ones_)[threadIdx.x] = static_cast<T>(1.0F);
    }
  }

  /// The slots of one tile: dy, and then the patch.
  static constexpr std::int64_t buffer_slots(const Patches& patches) {
    return rows * dy_pitch + patches.slots;
  }

  __device__ void accumulate() {
    const int blocks = static_cast<int>(gridDim.x);
    const auto buffer = [&](int i) {
      return ones_ + 1 + i * static_cast<int>(buffer_slots(patches_));
    };
    load(patches_.corner(static_cast<int>(blockIdx.x)), buffer(0));
#pragma unroll 1
    for (int index = static_cast<int>(blockIdx.x), i = 0; index < patches_.count;
         index += blocks, i ^= 1) {
      cp_async_wait<0>();
      __syncthreads();
      if (index + blocks < patches_.count) {
        load(patches_.corner(index + blocks), buffer(i ^ 1));
      }
      multiply(buffer(i), buffer(i) + rows * dy_pitch);
    }
    __syncthreads();
  }

  __device__ void multiply(const uint4* dy, const uint4* patch) {
#pragma unroll 2
    for (int row = share_ * 16; row < rows; row += shares_ * 16) {
      unsigned gradients[packs][2];
#pragma unroll
      for (int j = 0; j < packs; ++j) {
        ldmatrix<true>(gradients[j], dy + (row + lane_ % 16) * dy_pitch + j);
      }
      const uint4* pixel =
          patch + patches_.slot_of_row(args_.geometry, row + lane_ / 16 * 8 + lane_ % 8);
#pragma unroll
      for (int i = 0; i < pairs_per_warp; ++i) {
        unsigned channels[4];
        ldmatrix<true>(channels, tap_slots_[i] >= 0 ? pixel + tap_slots_[i] : ones_);
#pragma unroll
        for (int j = 0; j < packs; ++j) {
          mma_sync<T>(sums_[i][j], channels, gradients[j][0], gradients[j][1]);
        }
      }
    }
  }

  /// Adds the warps' shares one after another, as [filter][tap][channel], and writes them out.
  __device__ void finish() const {
    auto* totals = reinterpret_cast<float*>(dynamic_shared());
    const int taps = args_.geometry.taps() * patches_.packs;
    const int pitch = tap_groups(patches_) * taps_per_warp * pack_size;
    for (int share = 0; share < shares_; ++share) {
      if (share == share_) {
#pragma unroll
        for (int n = 0; n < pairs_per_warp * packs * 4; ++n) {
          const int pair = n / 4 / packs;
          const int pack = n / 4 % packs;
          float& total = totals[(pack * 8 + lane_ % 4 * 2 + n % 2) * pitch +
                                (first_tap_ + 2 * pair + n % 4 / 2) * pack_size + lane_ / 4];
          total = sums_[pair][pack][n % 4] + (share > 0 ? total : 0.0F);
        }
      }
      __syncthreads();
    }
    const int filters = min(Filters, args_.geometry.result_channels - first_filter_);
    for (int i = static_cast<int>(threadIdx.x); i < filters * taps * 2;
         i += static_cast<int>(blockDim.x)) {
      args_.put(blockIdx.x, (std::int64_t{first_filter_} * taps * 2 + i) * 4,
                vec4_of(totals + i / (taps * 2) * pitch, i % (taps * 2) / 2, i % 2));
    }
    if (const int i = static_cast<int>(threadIdx.x); i < filters) {
      args_.put_bias(blockIdx.x, first_filter_ + i, totals[i * pitch + patches_.taps * pack_size]);
    }
  }

private:
  /// The first or the second four channels of one of the filter's taps.
  __device__ float4 vec4_of(const float* totals, int tap, int half) const {
    const auto* vectors = reinterpret_cast<const float4*>(totals);
    const int width = args_.geometry.w.kernel;
    return !patches_.paired ? vectors[2 * tap + half]
           : half == 0      ? vectors[tap / width * 2 * patches_.w.kernel + tap % width]
                            : float4{};
  }

  __device__ void load(const Pixel& first, uint4* dy) const {
    const Geometry& geometry = args_.geometry;
    patches_.load(geometry, args_.x, first, dy + rows * dy_pitch);
    const int packs_per_pixel = geometry.result_channels / pack_size;
    for (int i = static_cast<int>(threadIdx.x); i < rows * packs;
         i += static_cast<int>(blockDim.x)) {
      const int pixel = patches_.pixel(geometry, first, i / packs);
      const int pack = first_filter_ / pack_size + i % packs;
      const bool valid = pixel >= 0 && pack < packs_per_pixel;
      cp_async_16(dy + i / packs * dy_pitch + i % packs,
                  static_cast<const uint4*>(args_.dy) +
                      (valid ? std::int64_t{pixel} * packs_per_pixel + pack : 0),
                  valid);
    }
    cp_async_commit();
  }

  const WgradArgs& args_;
  const Patches& patches_;
  uint4* ones_;
  int lane_;
  int first_filter_;
  int first_tap_;
  int share_;
  int shares_;
  int tap_slots_[pairs_per_warp]; // -1 for the ones.
  float sums_[pairs_per_warp][packs][4]{};
};

template <class T, int Filters>
__global__ void __launch_bounds__(max_warps * 32, Filters == 8 ? 2 : 1)
    narrow_weights(const __grid_constant__ WgradArgs args,
                   const __grid_constant__ Patches patches) {
  if constexpr (BH_HAS_MMA) {
    NarrowGradient<T, Filters> gradient(args, patches);
    cuda::wait_for_prior_grids();
    gradient.accumulate();
    gradient.finish();
  }
}

template <class T, int Filters> void add_engines(const Task& task, int shift, Engines& engines) {
  using Kernel = NarrowGradient<T, Filters>;
  const Patches patches(task, Kernel::rows, shift);
  const int groups = tap_groups(patches);
  const int filter_tiles = divide_up(task.geometry.result_channels, Filters);
  const std::int64_t bytes =
      std::max((1 + 2 * Kernel::buffer_slots(patches)) * 16,
               std::int64_t{groups} * Filters * taps_per_warp * pack_size * 4);
  if (groups > max_warps || task.resident_blocks(1, bytes) == 0 || filter_tiles > USHRT_MAX) {
    return;
  }
  std::set<std::pair<int, int>> added;
  for (const auto& [wanted_warps, blocks_per_sm] :
       {std::pair{8, 3}, {8, 2}, {4, 4}, {4, 3}, {16, 1}}) {
    const int warps = groups * std::max(1, wanted_warps / groups);
    const int splits =
        std::clamp(task.resident_blocks(blocks_per_sm, bytes) / filter_tiles, 1, patches.count);
    if (!added.emplace(warps, splits).second) {
      continue;
    }
    const LaunchConfig grid{dim3(splits, filter_tiles), static_cast<unsigned>(warps) * 32,
                            static_cast<int>(bytes)};
    const auto run = [=](const Stream& stream, const Operands& operands) {
      const WgradArgs args(task, operands, true);
      launch(narrow_weights<T, Filters>, grid, stream, args, patches);
      add_partials(args, splits, stream);
    };
    engines.push_back({{"narrow " + patches.name() + ", " + std::to_string(warps) +
                            " warps, split " + std::to_string(splits),
                        partial_bytes(task, splits), true, run},
                       static_cast<double>(patches.count) * (patches.slots + Kernel::rows)});
  }
}

} // namespace

void narrow_wgrad_engines(const Task& task, Engines& engines) {
  if (Patches::suit(task) && task.pass == Pass::weights) {
    with_half_type(task.dtype, [&](auto zero) {
      for (const int shift : {4, 5, 6}) {
        const int filters = task.geometry.result_channels;
        (filters <= 8    ? add_engines<decltype(zero), 8>
         : filters <= 16 ? add_engines<decltype(zero), 16>
                         : add_engines<decltype(zero), 32>)(task, shift, engines);
      }
    });
  }
}

} // namespace bh::custom
