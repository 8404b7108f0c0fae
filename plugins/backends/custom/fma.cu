// The tiled kernel on plain fp32 arithmetic, for strict fp32 and for cards before sm_80. The
// threads form a 16x16 square, each with up to 8x8 sums. Bound by the FMA units.
#include "backends/custom/tiled.cuh"

namespace bh::custom {
namespace {

/// One thread's share of an operand, chosen so that its loads are four elements wide.
template <class Operand> struct Fragment {
  using T = typename Operand::Element;
  static constexpr int count = Operand::extent / 16;

  __device__ static int index(int lane, int i) {
    return Operand::mn_major ? i / 4 * 64 + lane * 4 + i % 4 : i * 16 + lane;
  }

  /// Four terms of each, from `first` on.
  __device__ Fragment(const T* tile, int lane, int first) {
#pragma unroll
    for (int i = 0; i < count; ++i) {
      const int term = i % 4;
      const T* from = Operand::mn_major
                          ? tile + (first + term) * Operand::pitch + index(lane, i - term)
                          : tile + index(lane, i) * Operand::pitch + first;
      const Vec4<T> vec4 = *reinterpret_cast<const Vec4<T>*>(from);
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        (Operand::mn_major ? values[i - term + j][term] : values[i][j]) =
            static_cast<float>(vec4.at[j]);
      }
    }
  }

  float values[count][4];
};

template <class A, class B> class Fma {
  using T = typename A::Element;
  static constexpr int down = Fragment<A>::count;
  static constexpr int along = Fragment<B>::count;

public:
  static constexpr const char* name = "fma";
  static constexpr bool tensor_cores = false;
  static constexpr bool compiled = true;
  static constexpr int blocks_per_sm = down * along > 32 ? 1 : 2;
  static constexpr double cycles =
      A::extent * B::extent * A::depth / 128.0 + 2 * (A::extent + B::extent);

  __device__ void step(const T* a, const T* b) {
#pragma unroll 4
    for (int first = 0; first < A::depth; first += 4) {
      const Fragment<A> rows(a, row_lane(), first);
      const Fragment<B> columns(b, column_lane(), first);
#pragma unroll
      for (int term = 0; term < 4; ++term) {
#pragma unroll
        for (int i = 0; i < down * along; ++i) {
          sums_[i] += rows.values[i / along][term] * columns.values[i % along][term];
        }
      }
    }
  }

  __device__ void stage(const StagingTile<B::extent>& tile) const {
#pragma unroll
    for (int i = 0; i < down * along; ++i) {
      *tile.at(Fragment<A>::index(row_lane(), i / along),
               Fragment<B>::index(column_lane(), i % along)) = sums_[i];
    }
  }

private:
  // A warp is 4 threads by 8, so that each of its loads takes one pass over the banks.
  __device__ static int row_lane() {
    return static_cast<int>(threadIdx.x / 64 * 4 + threadIdx.x / 8 % 4);
  }
  __device__ static int column_lane() {
    return static_cast<int>(threadIdx.x / 32 % 2 * 8 + threadIdx.x % 8);
  }

  float sums_[down * along]{};
};

} // namespace

void fma_engines(const Task& task, Engines& engines) {
  cuda::with_gpu_type(task.dtype, [&](auto zero) {
    tiled_engines<Fma, decltype(zero), (sizeof(zero) == 4)>(task, engines);
  });
}

} // namespace bh::custom
