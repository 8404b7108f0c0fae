// The parallel loops that the ops are written in. No sum's order depends on the card or on timing.
#pragma once

#include "backends/reference_cuda/index_divisor.hpp"
#include "common/cuda/runtime.hpp"

#include <algorithm>
#include <bit>

namespace bh::reference_cuda {

inline constexpr int block_threads = 256;
inline constexpr int warp_threads = 32;
/// Blocks that fill the largest card about once.
inline constexpr std::int64_t full_grid = 1024;

inline void check_launch() { cuda::check(cudaGetLastError(), "launching a reference kernel"); }

/// A dense array of pixels by channels.
struct Extent {
  std::int64_t pixels;
  std::int64_t channels;
};

struct Element {
  std::int64_t i; ///< pixel * channels + c
  std::int64_t pixel;
  std::int64_t c;
};

// Calls visit(Element) for each element, one to a thread, in a grid-stride loop. Memory-bound.
template <class Visit>
__global__ void for_each_kernel(std::int64_t count, IndexDivisor channels, Visit visit) {
  const std::int64_t step = std::int64_t{gridDim.x} * block_threads;
  for (std::int64_t i = blockIdx.x * block_threads + threadIdx.x; i < count; i += step) {
    const auto [pixel, c] = channels.divide(i);
    visit(Element{i, pixel, c});
  }
}

template <class Visit> void for_each(cudaStream_t stream, Extent extent, Visit visit) {
  const std::int64_t count = extent.pixels * extent.channels;
  const auto blocks = std::clamp<std::int64_t>(ceil_div(count, block_threads), 1, 16 * full_grid);
  for_each_kernel<<<blocks, block_threads, 0, stream>>>(count, IndexDivisor(extent.channels),
                                                        visit);
  check_launch();
}

/// Each of `images` arrays of `extent`, with its pixels dealt out to `parts` partial sums.
struct SumGrid {
  Extent extent;
  std::int64_t images = 1;
  std::int64_t parts = 1;

  /// The channels of one block.
  unsigned width() const {
    return std::bit_ceil(static_cast<unsigned>(std::min<std::int64_t>(extent.channels, 32)));
  }
  std::int64_t blocks() const { return images * parts * ceil_div(extent.channels, width()); }
};

// sums[part][image][c] = the sum of term(Element) over the part's pixels. A block takes up to 32
// channels across x and pixels down y, and adds its rows as a tree. Memory-bound.
template <class Term> __global__ void sum_kernel(SumGrid grid, Term term, double* sums) {
  __shared__ double rows[block_threads];
  const auto [pixels, channels] = grid.extent;
  const auto columns = static_cast<unsigned>(ceil_div(channels, blockDim.x));
  const std::int64_t c = std::int64_t{blockIdx.x % columns} * blockDim.x + threadIdx.x;
  const std::int64_t image = blockIdx.x / columns;
  const std::int64_t first = image * pixels + std::int64_t{blockIdx.y} * blockDim.y + threadIdx.y;
  const std::int64_t end = c < channels ? (image + 1) * pixels : 0;
  double sum = 0;
#pragma unroll 4
  for (std::int64_t pixel = first; pixel < end; pixel += grid.parts * blockDim.y) {
    sum += term(Element{pixel * channels + c, pixel, c});
  }
  const unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
  rows[thread] = sum;
  for (unsigned half = block_threads / 2; half >= blockDim.x; half /= 2) {
    __syncthreads();
    if (thread < half) {
      rows[thread] += rows[thread + half];
    }
  }
  if (threadIdx.y == 0 && c < channels) {
    sums[(blockIdx.y * grid.images + image) * channels + c] = rows[thread];
  }
}

template <class Term>
void launch_sums(cudaStream_t stream, const SumGrid& grid, Term term, double* sums) {
  const dim3 blocks(grid.blocks() / grid.parts, grid.parts);
  const dim3 threads(grid.width(), block_threads / grid.width());
  sum_kernel<<<blocks, threads, 0, stream>>>(grid, term, sums);
  check_launch();
}

/// The term that is an array's own element.
struct ValueOf {
  const double* data;

  __device__ double operator()(Element at) const { return data[at.i]; }
};

inline constexpr std::uint64_t channel_sums_bytes = full_grid * 32 * sizeof(double);

/// sums[image][c] = the sum of term(Element) over the image's pixels. Where channels and images
/// are too few to fill the card, partial sums go through channel_sums_bytes of `scratch`.
template <class Term>
void channel_sums(cudaStream_t stream, SumGrid grid, Term term, double* sums, double* scratch) {
  const std::int64_t rows = block_threads / grid.width();
  grid.parts = std::max<std::int64_t>(
      std::min(full_grid / grid.blocks(), grid.extent.pixels / (8 * rows)), 1);
  launch_sums(stream, grid, term, grid.parts > 1 ? scratch : sums);
  if (grid.parts > 1) {
    launch_sums(stream, {{grid.parts, grid.images * grid.extent.channels}}, ValueOf{scratch}, sums);
  }
}

/// Every lane gets the sum over the warp.
__device__ inline double warp_sum(double value) {
  for (int distance = warp_threads / 2; distance > 0; distance /= 2) {
    value += __shfl_xor_sync(~0U, value, distance);
  }
  return value;
}

__device__ inline double warp_max(double value) {
  for (int distance = warp_threads / 2; distance > 0; distance /= 2) {
    value = fmax(value, __shfl_xor_sync(~0U, value, distance));
  }
  return value;
}

// Calls visit(row, lane) with a whole warp for each row. Memory-bound where rows are many.
template <class Visit> __global__ void for_each_row_kernel(std::int64_t rows, Visit visit) {
  const std::int64_t row = (std::int64_t{blockIdx.x} * block_threads + threadIdx.x) / warp_threads;
  if (row < rows) {
    visit(row, static_cast<int>(threadIdx.x % warp_threads));
  }
}

template <class Visit> void for_each_row(cudaStream_t stream, std::int64_t rows, Visit visit) {
  const std::int64_t blocks = ceil_div(rows * warp_threads, block_threads);
  for_each_row_kernel<<<blocks, block_threads, 0, stream>>>(rows, visit);
  check_launch();
}

} // namespace bh::reference_cuda
