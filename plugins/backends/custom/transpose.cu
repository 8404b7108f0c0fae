// Transposes fp32 tensors for wgmma, through a square in shared memory. Memory-bound.
#include "backends/custom/staging.cuh"

namespace bh::custom {
namespace {

constexpr int side = 64;
constexpr int threads = 256;

__global__ void __launch_bounds__(threads)
    transpose_squares(const float* from, float* to, const int3 extents) {
  __shared__ float square[side][side + 1];
  cuda::wait_for_prior_grids();
  const unsigned across = (extents.z + side - 1) / side;
  const int first_column = static_cast<int>(blockIdx.x % across) * side;
  const int middle = static_cast<int>(blockIdx.x / across % extents.y);
  const int first_row = static_cast<int>(blockIdx.x / across / extents.y) * side;
  const int lane = static_cast<int>(threadIdx.x % side);
  const int first = static_cast<int>(threadIdx.x / side);
#pragma unroll
  for (int i = 0; i < side; i += threads / side) {
    const int row = first_row + first + i;
    const bool inside = row < extents.x && first_column + lane < extents.z;
    square[first + i][lane] =
        inside ? from[(std::int64_t{row} * extents.y + middle) * extents.z + first_column + lane]
               : 0.0F;
  }
  __syncthreads();
  const std::int64_t pitch = cuda::padded(extents.x);
#pragma unroll
  for (int i = 0; i < side; i += threads / side) {
    if (const int column = first_column + first + i;
        column < extents.z && first_row + lane < pitch) {
      to[(std::int64_t{column} * extents.y + middle) * pitch + first_row + lane] =
          square[lane][first + i];
    }
  }
}

} // namespace

void transpose(const void* from, const std::array<int, 3>& extents, void* to,
               const Stream& stream) {
  const auto blocks =
      static_cast<unsigned>(divide_up(extents[0], side) * extents[1] * divide_up(extents[2], side));
  launch(transpose_squares, {blocks, threads, 0}, stream, static_cast<const float*>(from),
         static_cast<float*>(to), int3{extents[0], extents[1], extents[2]});
}

} // namespace bh::custom
