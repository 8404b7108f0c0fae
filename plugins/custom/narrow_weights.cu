// The weights' pass over at most 8 channels, directly from patches. Each mma.sync takes two taps'
// channels, 8 filters and 16 pixels. The tap after the last reads ones, and so gives the bias's
// gradient. A warp owns 10 taps and a share of the pixels; a block owns 8 or 32 filters, sums over
// many rectangles, and is one split. Bound by device memory for 8 filters, else by shared memory.
#include "custom/gradient.cuh"
#include "custom/patch.cuh"

namespace bh::custom {
namespace {

constexpr int pairs_per_warp = 5;
constexpr int taps_per_warp = 2 * pairs_per_warp;
constexpr int most_warps = 16;

constexpr int tap_groups(const Geometry& geometry) { return geometry.taps() / taps_per_warp + 1; }

template <class T, int Filters> class NarrowGradient {
public:
  static constexpr int rows = Filters == 8 ? 1024 : 256;
  static constexpr int packs = Filters / pack_size;
  static constexpr int dy_pitch = packs | 1;

  __device__ NarrowGradient(const Gradient& args, const Patches& patches)
      : args_(args), patches_(patches), ones_(reinterpret_cast<uint4*>(dynamic_shared())),
        dy_(ones_ + 1), patch_(dy_ + rows * dy_pitch), lane_(static_cast<int>(threadIdx.x % 32)),
        first_filter_(static_cast<int>(blockIdx.y) * Filters) {
    const int groups = tap_groups(args.geometry);
    const int warp = static_cast<int>(threadIdx.x / 32);
    first_tap_ = warp % groups * taps_per_warp;
    share_ = warp / groups;
    shares_ = static_cast<int>(blockDim.x / 32) / groups;
#pragma unroll
    for (int i = 0; i < pairs_per_warp; ++i) {
      const int tap = first_tap_ + 2 * i + lane_ / 8 % 2;
      tap_places_[i] = tap < args.geometry.taps() ? patches.place_of_tap(args.geometry, tap) : -1;
    }
    if (threadIdx.x < pack_size) {
      reinterpret_cast<T*>(ones_)[threadIdx.x] = static_cast<T>(1.0F);
    }
  }

  __device__ void add_rectangle(int index) {
    load(patches_.corner(index));
    await_copies<0>();
    __syncthreads();
#pragma unroll 2
    for (int row = share_ * 16; row < rows; row += shares_ * 16) {
      unsigned gradients[packs][2];
#pragma unroll
      for (int j = 0; j < packs; ++j) {
        load_matrices<true>(gradients[j], dy_ + (row + lane_ % 16) * dy_pitch + j);
      }
      const uint4* pixel =
          patch_ + patches_.place_of_row(args_.geometry, row + lane_ / 16 * 8 + lane_ % 8);
#pragma unroll
      for (int i = 0; i < pairs_per_warp; ++i) {
        unsigned channels[4];
        load_matrices<true>(channels, tap_places_[i] >= 0 ? pixel + tap_places_[i] : ones_);
#pragma unroll
        for (int j = 0; j < packs; ++j) {
          warp_multiply<T>(sums_[i][j], channels, gradients[j][0], gradients[j][1]);
        }
      }
    }
    __syncthreads();
  }

  /// Adds the warps' shares one after another, as [filter][tap][channel], and writes them out.
  __device__ void finish() const {
    auto* totals = reinterpret_cast<float*>(dynamic_shared());
    const int taps = args_.geometry.taps();
    const int pitch = tap_groups(args_.geometry) * taps_per_warp * pack_size;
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
      const float* from = totals + i / (taps * 2) * pitch + i % (taps * 2) * 4;
      args_.put(blockIdx.x, (std::int64_t{first_filter_} * taps * 2 + i) * 4,
                *reinterpret_cast<const float4*>(from));
    }
    if (const int i = static_cast<int>(threadIdx.x); i < filters) {
      args_.put_bias(blockIdx.x, first_filter_ + i, totals[i * pitch + taps * pack_size]);
    }
  }

private:
  __device__ void load(const Place& first) const {
    const Geometry& geometry = args_.geometry;
    patches_.load(geometry, args_.x, first, patch_);
    const int packs_per_pixel = geometry.result_channels / pack_size;
    for (int i = static_cast<int>(threadIdx.x); i < rows * packs;
         i += static_cast<int>(blockDim.x)) {
      const int pixel = patches_.pixel(geometry, first, i / packs);
      const int pack = first_filter_ / pack_size + i % packs;
      const bool valid = pixel >= 0 && pack < packs_per_pixel;
      copy_chunk(dy_ + i / packs * dy_pitch + i % packs,
                 static_cast<const uint4*>(args_.dy) +
                     (valid ? std::int64_t{pixel} * packs_per_pixel + pack : 0),
                 valid);
    }
    commit_copies();
  }

  const Gradient& args_;
  const Patches& patches_;
  uint4* ones_;
  uint4* dy_;
  uint4* patch_;
  int lane_;
  int first_filter_;
  int first_tap_;
  int share_;
  int shares_;
  int tap_places_[pairs_per_warp]; // -1 for the ones.
  float sums_[pairs_per_warp][packs][4]{};
};

template <class T, int Filters>
__global__ void __launch_bounds__(most_warps * 32, Filters == 8 ? 2 : 1)
    narrow_weights(const __grid_constant__ Gradient args, const __grid_constant__ Patches patches) {
  if constexpr (BH_HAS_MMA) {
    NarrowGradient<T, Filters> gradient(args, patches);
    for (int i = static_cast<int>(blockIdx.x); i < patches.count;
         i += static_cast<int>(gridDim.x)) {
      gradient.add_rectangle(i);
    }
    gradient.finish();
  }
}

template <class T, int Filters> void offer(const Task& task, int shift, Offers& offers) {
  using Kernel = NarrowGradient<T, Filters>;
  const Patches patches(task.geometry, Kernel::rows, shift);
  const int groups = tap_groups(task.geometry);
  const int filter_tiles = divide_up(task.geometry.result_channels, Filters);
  const std::int64_t bytes =
      std::max(std::int64_t{1 + Kernel::rows * Kernel::dy_pitch + patches.patch_pixels} * 16,
               std::int64_t{groups} * Filters * taps_per_warp * pack_size * 4);
  if (groups > most_warps || bytes > task.most_shared_bytes || filter_tiles > USHRT_MAX) {
    return;
  }
  const int warps = groups * std::max(1, (Filters == 8 ? 8 : 4) / groups);
  int last_splits = 0;
  for (const int resident : {4, 3, 2}) {
    const int splits = std::clamp(resident * task.multiprocessors / filter_tiles, 1, patches.count);
    if (std::exchange(last_splits, splits) == splits) {
      continue;
    }
    const Grid grid{dim3(splits, filter_tiles), warps * 32, static_cast<int>(bytes)};
    const auto run = [=](const Lane& lane, const Operands& operands) {
      const Gradient args(task, operands, true);
      launch(narrow_weights<T, Filters>, grid, lane, args, patches);
      add_partials(args, splits, lane);
    };
    offers.push_back({{"narrow " + patches.name() + " split " + std::to_string(splits),
                       partial_bytes(task, splits), true, run},
                      static_cast<double>(patches.count) * (patches.patch_pixels + Kernel::rows)});
  }
}

} // namespace

Offers narrow_weights_offers(const Task& task) {
  Offers offers;
  if (Patches::suit(task) && task.pass == Pass::weights) {
    with_half_type(task.dtype, [&](auto zero) {
      for (const int shift : {4, 5, 6}) {
        (task.geometry.result_channels <= 16 ? offer<decltype(zero), 8>
                                             : offer<decltype(zero), 32>)(task, shift, offers);
      }
    });
  }
  return offers;
}

} // namespace bh::custom
