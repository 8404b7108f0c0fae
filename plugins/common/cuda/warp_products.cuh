// One warp's products of tiles, on tensor cores or on the FMA units. Both keep their fp32 sums as
// mma.sync does, in M x N fragments of 16x8, so that a kernel is written once for either. Each has:
//
//   multiply(sums, a, b)                   sums += a bᵀ, over the first `depth` columns of both
//   accumulate(sums, weights, b, columns)  sums += weights b, where the weights are earlier sums
//
// `accumulate` works on groups of 32 columns, and leaves out those from `columns` on.
#pragma once

#include "common/cuda/shared_tiles.cuh"

namespace bh::cuda {

inline constexpr int column_group = 32;

/// float stands for tf32. Free of bank conflicts if the pitch is an odd number of chunks.
template <class T> struct MmaProducts {
  using Element = T;
  static constexpr const char* name = sizeof(T) == 4 ? "tf32 mma" : "mma";
  static constexpr bool tensor_cores = true;
  static constexpr bool compiled = BH_HAS_MMA;
  static constexpr int depth = 2 * chunk_of<T>;

  template <int M, int N>
  __device__ static void multiply(float (&sums)[M][N][4], const auto& a, const auto& b) {
    unsigned rows[M][4];
#pragma unroll
    for (int i = 0; i < M; ++i) {
      load_fragment(rows[i], a.from(16 * i, 0));
    }
#pragma unroll
    for (int j = 0; j < N; j += 2) {
      multiply_16_columns(sums, j, rows, b.from(8 * j, 0));
    }
  }

  template <int M, int N, int K>
  __device__ static void accumulate(float (&sums)[M][N][4], const float (&weights)[M][K][4],
                                    SharedTile<T> b, int columns) {
    constexpr int steps = 8 * K / depth;
    unsigned rows[steps][M][4];
#pragma unroll
    for (int i = 0; i < steps * M; ++i) {
      to_operand(rows[i / M][i % M], weights[i % M], i / M);
    }
#pragma unroll
    for (int group = 0; group < 8 * N; group += column_group) {
      if (group == 0 || group < columns) {
#pragma unroll
        for (int i = 0; i < 2 * steps; ++i) {
          const int column = group + i % 2 * 16;
          accumulate_16_columns(sums, column / 8, rows[i / 2], b.from(i / 2 * depth, column));
        }
      }
    }
  }

private:
  /// 16 rows by `depth`: the upper and lower 8 rows of the first chunk, then those of the second.
  template <bool Transposed>
  __device__ static void load_fragment(unsigned (&to)[4], SharedTile<T, Transposed> tile) {
    const int lane = static_cast<int>(threadIdx.x % 32);
    if constexpr (!Transposed) {
      ldmatrix<false>(to, tile.at(lane % 16, lane / 16 * chunk_of<T>));
    } else if constexpr (sizeof(T) == 2) {
      ldmatrix<true>(to, tile.at(lane & 8, lane / 16 * 8 + lane % 8));
    }
    if constexpr (sizeof(T) == 4) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        to[i] = Transposed ? tf32(*tile.at(i % 2 * 8 + lane / 4, i / 2 * 4 + lane % 4))
                           : round_to_tf32(to[i]);
      }
    }
  }

  __device__ static unsigned tf32(float value) { return round_to_tf32(__float_as_uint(value)); }

  template <int M, int N>
  __device__ static void multiply_16_columns(float (&sums)[M][N][4], int j,
                                             const unsigned (&rows)[M][4], const auto& b) {
    unsigned columns[4];
    load_fragment(columns, b);
#pragma unroll
    for (int i = 0; i < 2 * M; ++i) {
      mma_sync<T>(sums[i / 2][j + i % 2], rows[i / 2], columns[i % 2], columns[i % 2 + 2]);
    }
  }

  /// Sums as a left operand, without moving between lanes. In tf32, a lane should hold the terms t
  /// and t + 4 but has 2t and 2t + 1, so the right operand's rows are read in that order too.
  template <int K>
  __device__ static void to_operand(unsigned (&to)[4], const float (&sums)[K][4], int step) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if constexpr (sizeof(T) == 4) {
        to[i] = tf32(sums[step][i % 2 * 2 + i / 2]);
      } else {
        const float* pair = sums[2 * step + i / 2] + i % 2 * 2;
        to[i] = round_two<T>({pair[0], pair[1]});
      }
    }
  }

  template <int M, int N>
  __device__ static void accumulate_16_columns(float (&sums)[M][N][4], int j,
                                               const unsigned (&rows)[M][4], SharedTile<T> b) {
    if constexpr (sizeof(T) == 2) {
      multiply_16_columns(sums, j, rows, b.transposed());
    } else {
#pragma unroll
      for (int i = 0; i < 2 * M; ++i) {
        const SharedTile<T> own = b.from(fragment_column(), i % 2 * 8 + fragment_row());
        mma_sync<T>(sums[i / 2][j + i % 2], rows[i / 2], tf32(*own.at(0, 0)), tf32(*own.at(1, 0)));
      }
    }
  }
};

/// True fp32 arithmetic, on any card. Bound by loads from shared memory.
struct FmaProducts {
  using Element = float;
  static constexpr const char* name = "fma";
  static constexpr bool tensor_cores = false;
  static constexpr bool compiled = true;
  static constexpr int depth = 4;

  template <int M, int N>
  __device__ static void multiply(float (&sums)[M][N][4], const auto& a, const auto& b) {
    float4 rows[2 * M];
#pragma unroll
    for (int i = 0; i < 2 * M; ++i) {
      rows[i] = load_terms(a.from(8 * i + fragment_row(), 0));
    }
#pragma unroll
    for (int j = 0; j < 2 * N; ++j) {
      const float4 column = load_terms(b.from(j / 2 * 8 + j % 2 + fragment_column(), 0));
#pragma unroll
      for (int i = 0; i < 2 * M; ++i) {
        float& sum = sums[i / 2][j / 2][i % 2 * 2 + j % 2];
        sum = fmaf(rows[i].y, column.y, fmaf(rows[i].x, column.x, sum));
        sum = fmaf(rows[i].w, column.w, fmaf(rows[i].z, column.z, sum));
      }
    }
  }

  /// The four lanes that share a row take turns to hand out their weights.
  template <int M, int N, int K>
  __device__ static void accumulate(float (&sums)[M][N][4], const float (&weights)[M][K][4],
                                    SharedTile<float> b, int columns) {
#pragma unroll
    for (int group = 0; group < 8 * N; group += column_group) {
#pragma unroll 1
      for (int owner = 0; owner < 4 && group < columns; ++owner) {
#pragma unroll
        for (int k = 0; k < 2 * K; ++k) {
          const float* row = b.at(k / 2 * 8 + 2 * owner + k % 2, fragment_column());
#pragma unroll
          for (int i = 0; i < 2 * M; ++i) {
            const float weight =
                __shfl_sync(~0U, weights[i / 2][k / 2][i % 2 * 2 + k % 2], owner, 4);
#pragma unroll
            for (int column = group; column < group + column_group; column += 8) {
              const float2 pair = *reinterpret_cast<const float2*>(row + column);
              sums[i / 2][column / 8][i % 2 * 2] += weight * pair.x;
              sums[i / 2][column / 8][i % 2 * 2 + 1] += weight * pair.y;
            }
          }
        }
      }
    }
  }

private:
  template <bool Transposed>
  __device__ static float4 load_terms(SharedTile<float, Transposed> row) {
    if constexpr (Transposed) {
      return {*row.at(0, 0), *row.at(0, 1), *row.at(0, 2), *row.at(0, 3)};
    } else {
      return *reinterpret_cast<const float4*>(row.data);
    }
  }
};

/// sums += a bᵀ, over `depth` columns and the zeros that fill them up to Products::depth.
template <class Products, int Unroll, int M, int N>
__device__ void multiply_tiles(float (&sums)[M][N][4], const auto& a, const auto& b, int depth) {
#pragma unroll Unroll
  for (int term = 0; term < depth; term += Products::depth) {
    Products::multiply(sums, a.from(0, term), b.from(0, term));
  }
}

/// False for a kernel on tensor cores whose code for this GPU was built for one before sm_80.
template <class Products, class Kernel> bool can_run(Kernel* kernel) {
  cudaFuncAttributes built{};
  check(cudaFuncGetAttributes(&built, kernel), "cudaFuncGetAttributes");
  return !Products::tensor_cores || built.ptxVersion >= 80;
}

} // namespace bh::cuda
