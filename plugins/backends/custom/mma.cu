// The tiled kernel on mma.sync, for tf32 and for the half types on cards without wgmma. Eight warps
// share a tile. Bound by issuing instructions: fragments' loads and addresses.
#include "backends/custom/tiled.cuh"

namespace bh::custom {
namespace {

/// 16 rows of an operand from `first` on, and the `part`-th 32 bytes of the step.
template <class Operand, class T>
__device__ void load_fragment(unsigned (&to)[4], const T* tile, int first, int part) {
  const int lane = static_cast<int>(threadIdx.x % 32);
  const int term = part * 2 * Operand::chunk;
  if constexpr (!Operand::mn_major) {
    ldmatrix<false>(to, tile + (first + lane % 16) * Operand::pitch + term +
                            lane / 16 * Operand::chunk);
  } else if constexpr (sizeof(T) == 2) {
    ldmatrix<true>(to, tile + (term + lane / 16 * 8 + lane % 8) * Operand::pitch + first +
                           lane / 8 % 2 * 8);
  } else {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      to[i] = __float_as_uint(
          tile[(term + i / 2 * 4 + lane % 4) * Operand::pitch + first + i % 2 * 8 + lane / 4]);
    }
  }
  if constexpr (sizeof(T) == 4) {
#pragma unroll
    for (unsigned& bits : to) {
      bits = round_to_tf32(bits);
    }
  }
}

template <class A, class B> class Mma {
  using T = typename A::Element;
  static constexpr int warps_down = A::extent > B::extent ? 4 : 2;
  static constexpr int down = A::extent / warps_down / 16; // A warp's fragments of 16x16.
  static constexpr int along = B::extent / (8 / warps_down) / 16;

public:
  static constexpr const char* name = "mma";
  static constexpr bool tensor_cores = true;
  static constexpr bool compiled = BH_HAS_MMA;
  static constexpr int blocks_per_sm = 2;
  static constexpr double cycles = A::extent * B::extent / 48.0 + A::extent + B::extent;

  __device__ void step(const T* a, const T* b) {
#pragma unroll
    for (int part = 0; part < 2; ++part) {
      unsigned columns[along][4];
#pragma unroll
      for (int j = 0; j < along; ++j) {
        load_fragment<B>(columns[j], b, first_column() + j * 16, part);
      }
#pragma unroll
      for (int i = 0; i < down; ++i) {
        unsigned rows[4];
        load_fragment<A>(rows, a, first_row() + i * 16, part);
#pragma unroll
        for (int j = 0; j < 2 * along; ++j) {
          mma_sync<T>(sums_[i][j], rows, columns[j / 2][j % 2], columns[j / 2][j % 2 + 2]);
        }
      }
    }
  }

  __device__ void stage(const StagingTile<B::extent>& tile) const {
#pragma unroll
    for (int i = 0; i < down; ++i) {
#pragma unroll
      for (int j = 0; j < 2 * along; ++j) {
        tile.put_fragment(first_row() + i * 16, first_column() + j * 8, sums_[i][j]);
      }
    }
  }

private:
  __device__ static int first_row() {
    return static_cast<int>(threadIdx.x / 32 % warps_down) * down * 16;
  }
  __device__ static int first_column() {
    return static_cast<int>(threadIdx.x / 32 / warps_down) * along * 16;
  }

  float sums_[down][2 * along][4]{};
};

} // namespace

void mma_engines(const Task& task, Engines& engines) {
  if (is_half(task.dtype) || task.tf32) {
    cuda::with_gpu_type(
        task.dtype, [&](auto zero) { tiled_engines<Mma, decltype(zero), true>(task, engines); });
  }
}

} // namespace bh::custom
