// A warp makes 32x64 results, and a block has up to 4x2 warps, as the matrices need. Both operands
// pass through shared memory as they are stored, 128 bytes of terms at a time. Bound by loads from
// shared memory, or for few terms by writing the result.
#include "common/cuda/matmul.hpp"
#include "common/cuda/warp_products.cuh"
#include "common/divisor.hpp"

#include <climits>
#include <optional>

namespace bh::cuda {
namespace {

constexpr int warp_rows = 32;
constexpr int warp_columns = 64;
template <class T> constexpr int step_terms = 8 * chunk_of<T>;
template <class T> constexpr int staging_pitch = warp_columns + chunk_of<T>;

/// The tile of a or b in one step: `extent` rows or columns of the result, by the step's terms.
template <class T> struct OperandTile {
  int extent;
  bool terms_are_rows;

  constexpr int rows() const { return terms_are_rows ? step_terms<T> : extent; }
  constexpr int columns() const { return terms_are_rows ? extent : step_terms<T>; }
  constexpr int pitch() const { return columns() + (terms_are_rows ? 8 : chunk_of<T>); }
  constexpr int elements() const { return rows() * pitch(); }

  __device__ void load(T* to, const GlobalMatrix<T>& matrix, int first, int term) const {
    load_tile<false>(SharedTile<T>{to, pitch()},
                     matrix.from(terms_are_rows ? term : first, terms_are_rows ? first : term),
                     rows(), columns(), static_cast<int>(blockDim.x));
  }

  /// Calls `body` with the tile from `first` on, seen with its terms as the columns.
  __device__ void view(T* data, int first, const auto& body) const {
    if (terms_are_rows) {
      body(SharedTile<T, true>{data, pitch()}.from(first, 0));
    } else {
      body(SharedTile<T>{data, pitch()}.from(first, 0));
    }
  }
};

template <class T> struct MatmulTiling {
  OperandTile<T> a;
  OperandTile<T> b;
  int tiles_down;
  int tiles_along;
  int stages;

  constexpr int stage_elements() const { return a.elements() + b.elements(); }
};

/// The `index`-th matrix of `rows` x `columns`, or of their transpose, with its padding.
template <class T>
__device__ GlobalMatrix<T> matrix_at(void* data, int index, int rows, int columns, bool transposed,
                                     bh_dtype dtype) {
  const int height = transposed ? columns : rows;
  const int pitch = ((transposed ? rows : columns) + pack_size - 1) & -pack_size;
  return {data, std::int64_t{index} * height * pitch, pitch, height, pitch, dtype, dtype == BH_F32};
}

template <class Products, class T = typename Products::Element>
__global__ void __launch_bounds__(256, 2)
    batched_matmul(MatmulProblem problem, MatmulTiling<T> tiling, void* left, void* right,
                   void* result) {
  if constexpr (Products::compiled) {
    const auto [batch, m, n, k, transpose_a, transpose_b, dtype, allow_tf32] = problem;
    const int block = static_cast<int>(blockIdx.x);
    const int index = block / tiling.tiles_along / tiling.tiles_down;
    const int first_row = block / tiling.tiles_along % tiling.tiles_down * tiling.a.extent;
    const int first_column = block % tiling.tiles_along * tiling.b.extent;
    const int warp = static_cast<int>(threadIdx.x / 32);
    const int row = warp * warp_rows % tiling.a.extent;
    const int column = warp * warp_rows / tiling.a.extent * warp_columns;
    const auto a = matrix_at<T>(left, index, m, k, transpose_a, dtype);
    const auto b = matrix_at<T>(right, index, k, n, transpose_b, dtype);
    T* const shared = reinterpret_cast<T*>(dynamic_shared());

    float sums[warp_rows / 16][warp_columns / 8][4]{};
    const auto load = [&](int step, int stage) {
      T* const tiles = shared + stage * tiling.stage_elements();
      tiling.a.load(tiles, a, first_row, step * step_terms<T>);
      tiling.b.load(tiles + tiling.a.elements(), b, first_column, step * step_terms<T>);
    };
    const auto multiply = [&](int step, int stage) {
      T* const tiles = shared + stage * tiling.stage_elements();
      const int terms = min(step_terms<T>, problem.k - step * step_terms<T>);
      tiling.a.view(tiles, row, [&](auto rows) {
        tiling.b.view(tiles + tiling.a.elements(), column, [&](auto columns) {
          multiply_tiles<Products, 1>(sums, rows, columns, terms);
        });
      });
    };
    wait_for_prior_grids();
    run_pipeline(0, (k + step_terms<T> - 1) / step_terms<T>, tiling.stages, load, multiply);

    const auto c = matrix_at<T>(result, index, m, n, false, dtype)
                       .from(first_row + row, first_column + column);
    const int columns = n - first_column - column - fragment_column();
#pragma unroll
    for (int i = 0; i < warp_rows / 16; ++i) {
#pragma unroll
      for (int j = 0; j < warp_columns / 2; ++j) { // An infinity would leave NaN in the padding.
        sums[i][j / 4][j % 4] = j / 4 * 8 + j % 2 < columns ? sums[i][j / 4][j % 4] : 0.0F;
      }
      store_sums(c.from(16 * i, 0), sums[i],
                 SharedTile<T>{shared, staging_pitch<T>}.from(16 * warp, 0));
    }
  }
}

template <class Products> std::optional<MatmulEngine> engine_of(const MatmulProblem& problem) {
  using T = typename Products::Element;
  constexpr int element_bytes = sizeof(T);
  if (!can_run<Products>(batched_matmul<Products>)) {
    return {};
  }
  const int warps_down = problem.m > 2 * warp_rows ? 4 : divide_up(problem.m, warp_rows);
  const int warps_along = problem.n > warp_columns ? 2 : 1;
  const int warps = warps_down * warps_along;
  MatmulTiling<T> tiling{{warps_down * warp_rows, problem.transpose_a},
                         {warps_along * warp_columns, !problem.transpose_b}};
  tiling.tiles_down = divide_up(problem.m, tiling.a.extent);
  tiling.tiles_along = divide_up(problem.n, tiling.b.extent);
  const int stage_bytes = tiling.stage_elements() * element_bytes;
  tiling.stages = problem.k > step_terms<T> && 2 * stage_bytes <= max_shared_bytes() ? 2 : 1;
  const std::int64_t blocks = problem.batch * tiling.tiles_down * tiling.tiles_along;
  if (blocks > INT_MAX) {
    throw Unsupported("it has too many matrices");
  }
  const LaunchConfig config{
      dim3(blocks), dim3(32 * warps),
      std::max(tiling.stages * stage_bytes, warps * 16 * staging_pitch<T> * element_bytes)};
  const auto run = [=](void* a, void* b, void* c, cudaStream_t stream) {
    launch(batched_matmul<Products>, config, stream, problem, tiling, a, b, c);
  };
  return MatmulEngine{std::string("matmul, ") + Products::name, Products::tensor_cores, run};
}

} // namespace

MatmulEngine matmul_engine(const MatmulProblem& problem) {
  std::optional<MatmulEngine> engine;
  with_gpu_type(problem.dtype, [&](auto zero) {
    if (problem.dtype != BH_F32 || problem.allow_tf32) {
      engine = engine_of<MmaProducts<decltype(zero)>>(problem);
    }
  });
  return engine ? *engine : *engine_of<FmaProducts>(problem);
}

} // namespace bh::cuda
