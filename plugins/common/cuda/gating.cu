// The smooth and the clipped activations, and the products and sums of squeeze-and-excitation.
// All are memory-bound.
#include "common/cuda/elements.cuh"
#include "common/cuda/kernels.hpp"

namespace bh::cuda {
namespace {

struct Activate {
  Rows rows;
  Activation function;
  const void* dy;
  const void* x;
  void* result;

  __device__ void operator()(std::int64_t pack) const {
    const std::int64_t real = rows.channels - pack % rows.packs_per_row() * pack_size;
    const Floats gradient = dy != nullptr ? load_floats(dy, rows.dtype, pack) : Floats{};
    Floats value = load_floats(x, rows.dtype, pack);
#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      value.at[i] = i >= real       ? 0
                    : dy != nullptr ? function.gradient(gradient.at[i], value.at[i])
                                    : function.value(value.at[i]);
    }
    store_floats(result, rows.dtype, pack, value);
  }
};

struct Multiply {
  Rows rows;
  std::int64_t shared;
  const void* x;
  const void* factor;
  void* y;

  __device__ void operator()(std::int64_t pack) const {
    const std::int64_t width = rows.packs_per_row();
    const Floats by = load_floats(factor, rows.dtype, pack / width / shared * width + pack % width);
    Floats value = load_floats(x, rows.dtype, pack);
#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      value.at[i] *= by.at[i];
    }
    store_floats(y, rows.dtype, pack, value);
  }
};

constexpr int pixel_block = 256;
constexpr int pixel_lanes = 4; // Packs side by side.

/// A block sums 32 channels of one image: each thread some pixels, and then a tree.
__global__ void __launch_bounds__(pixel_block)
    sum_over_pixels(Rows image, const void* a, const void* b, float gain, void* sums) {
  __shared__ Floats partial[pixel_block];
  wait_for_prior_grids();
  launch_dependent_grids();
  const std::int64_t width = image.packs_per_row();
  const std::int64_t tiles = (width + pixel_lanes - 1) / pixel_lanes;
  const std::int64_t n = blockIdx.x / tiles;
  const std::int64_t column = blockIdx.x % tiles * pixel_lanes + threadIdx.x % pixel_lanes;
  Floats sum{};
#pragma unroll 4
  for (std::int64_t row = threadIdx.x / pixel_lanes; column < width && row < image.count;
       row += blockDim.x / pixel_lanes) {
    const std::int64_t pack = (n * image.count + row) * width + column;
    const Floats value = load_floats(a, image.dtype, pack);
    const Floats by = b != nullptr ? load_floats(b, image.dtype, pack) : Floats{};
#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      sum.at[i] += value.at[i] * (b != nullptr ? by.at[i] : 1) * gain;
    }
  }
  for (unsigned half = blockDim.x / 2; half >= pixel_lanes; half /= 2) {
    if (threadIdx.x >= half && threadIdx.x < 2 * half) {
      partial[threadIdx.x] = sum;
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      sum.at[i] += threadIdx.x < half ? partial[threadIdx.x + half].at[i] : 0;
    }
  }
  if (threadIdx.x < pixel_lanes && column < width) {
    store_floats(sums, image.dtype, n * width + column, sum);
  }
}

} // namespace

void activation(const Rows& rows, const Activation& function, const void* dy, const void* x,
                void* result, cudaStream_t stream) {
  launch_flat(rows.packs(), stream, Activate{rows, function, dy, x, result});
}

void multiply(const Rows& rows, std::int64_t shared, const void* x, const void* factor, void* y,
              cudaStream_t stream) {
  launch_flat(rows.packs(), stream, Multiply{rows, shared, x, factor, y});
}

void sum_pixels(const Shape& shape, bh_dtype dtype, const void* a, const void* b, float gain,
                void* sums, cudaStream_t stream) {
  const Rows image{shape.h * shape.w, shape.c, dtype};
  const auto blocks =
      static_cast<unsigned>(shape.n * ((image.packs_per_row() + pixel_lanes - 1) / pixel_lanes));
  const unsigned threads = image.count > pixel_block ? pixel_block : pixel_block / 4;
  launch(sum_over_pixels, {blocks, threads}, stream, image, a, b, gain, sums);
}

} // namespace bh::cuda
