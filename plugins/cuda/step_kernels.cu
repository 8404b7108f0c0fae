#include "cuda/step_kernels.hpp"

#include "common/cuda/elements.cuh"
#include "common/step_state.hpp"

#include <bench_host/input_pipeline.hpp>

namespace bh::cuda {
namespace {

// Gathers, crops, flips and normalises. A block owns a run of one sample's pixels, and a thread
// all channels of one pixel. Bound by latency for small images, by its stores for large ones.
template <class T>
__global__ void gather_batch(const bh_batch_request request, unsigned blocks_per_image) {
  __shared__ Sample sample;
  const std::int64_t n = blockIdx.x / blocks_per_image;
  const std::int64_t pixel = std::int64_t{blockIdx.x % blocks_per_image} * flat_block + threadIdx.x;
  if (threadIdx.x == 0) {
    sample = draw_sample(request, request.state->cursor + n);
  }
  __syncthreads();
  if (pixel == 0) {
    request.out_labels[n] = request.labels[sample.image];
  }
  const std::int64_t y = pixel / request.dims[3];
  const std::int64_t x = pixel % request.dims[3];
  const std::int64_t* strides = request.layout.strides;
  T* out = static_cast<T*>(request.out_images) + n * strides[0] + y * strides[2] + x * strides[3];
  if (y >= request.dims[2]) {
    return;
  }
  std::int64_t c = 0;
  const bool packed = strides[1] == 1 && (strides[0] | strides[2] | strides[3]) % pack_size == 0;
  for (; packed && c + pack_size <= request.dims[1]; c += pack_size) {
    Pack<T> values;
#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      values.at[i] = static_cast<T>(sample_value<float>(request, sample, c + i, y, x));
    }
    store_pack(out + c, 0, values);
  }
  for (; c < request.dims[1]; ++c) {
    out[c * strides[1]] = static_cast<T>(sample_value<float>(request, sample, c, y, x));
  }
}

__global__ void end_of_batch(const bh_batch_result result, bh_step_state* state) {
  count_batch(result, *state);
}

__global__ void end_of_step(const bh_scaler_rule rule, bh_step_state* state) {
  count_step(rule, *state);
}

struct FindOverflow {
  bh_span values;
  bh_step_state* state;

  __device__ void operator()(std::int64_t pack) const {
    if (!all_finite(load_floats(values.data, static_cast<bh_dtype>(values.dtype), pack))) {
      state->overflow = 1;
    }
  }
};

struct ClearOnOverflow {
  bh_span values;
  const bh_step_state* state;

  __device__ void operator()(std::int64_t pack) const {
    if (state->overflow != 0) {
      store_floats(values.data, static_cast<bh_dtype>(values.dtype), pack, {});
    }
  }
};

std::int64_t packs_of(const bh_span& values) {
  require_gpu_type(values.dtype);
  return static_cast<std::int64_t>(values.count) / pack_size;
}

} // namespace

void load_batch(const bh_batch_request& request, cudaStream_t stream) {
  const auto per_image =
      static_cast<unsigned>((request.dims[2] * request.dims[3] + flat_block - 1) / flat_block);
  const auto blocks = static_cast<unsigned>(request.dims[0]) * per_image;
  with_gpu_type(request.dtype, [&](auto zero) {
    gather_batch<decltype(zero)><<<blocks, flat_block, 0, stream>>>(request, per_image);
  });
  check_launch("gather_batch");
}

void finish_batch(const bh_batch_result& result, bh_step_state* state, cudaStream_t stream) {
  end_of_batch<<<1, 1, 0, stream>>>(result, state);
  check_launch("end_of_batch");
}

void find_overflow(const bh_span& values, bh_step_state* state, cudaStream_t stream) {
  launch_flat(packs_of(values), stream, FindOverflow{values, state});
}

void clear_on_overflow(const bh_span& values, const bh_step_state* state, cudaStream_t stream) {
  launch_flat(packs_of(values), stream, ClearOnOverflow{values, state});
}

void finish_step(const bh_scaler_rule& rule, bh_step_state* state, cudaStream_t stream) {
  end_of_step<<<1, 1, 0, stream>>>(rule, state);
  check_launch("end_of_step");
}

} // namespace bh::cuda
