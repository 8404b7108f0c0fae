#include "devices/cuda/step_kernels.hpp"

#include "common/cuda/elements.cuh"
#include "common/divisor.hpp"
#include "devices/step_state.hpp"

#include <bench_host/descriptors.hpp>
#include <bench_host/input_pipeline.hpp>

namespace bh::cuda {
namespace {

/// A thread's share of a batch: `Channels` channels of several pixels, whose loads it issues first.
/// 16 channels are a whole sector of the half types.
template <int Channels> struct BatchTile {
  static constexpr int pixels = 32 / Channels;
  static constexpr int run_pixels = pixels * flat_block;

  explicit BatchTile(const bh_batch_request& request)
      : width(static_cast<int>(request.dims[3])),
        area(static_cast<int>(request.dims[2] * request.dims[3])),
        runs(divide_up(area, run_pixels)), channel_tiles(divide_up(request.dims[1], Channels)) {
    const std::int64_t* strides = request.layout.strides;
    packed = strides[1] == 1 &&
             (strides[0] | strides[2] | strides[3] | request.layout.extent) % pack_size == 0;
  }

  /// Where the layout has room for whole packs, their padding gets its zeros again, since part of a
  /// sector is far slower to write than all of it.
  template <class T>
  __device__ void store(const float (&values)[Channels], int count, std::int64_t stride,
                        T* out) const {
#pragma unroll
    for (int first = 0; first < Channels; first += pack_size) {
      Floats pack{};
#pragma unroll
      for (int c = first; c < std::min(first + pack_size, Channels); ++c) {
        pack.at[c - first] = c < count ? values[c] : 0.0F;
        if (c < count && !packed) {
          out[c * stride] = static_cast<T>(pack.at[c - first]);
        }
      }
      if (first < count && packed) {
        store_pack(out + first, 0, convert_pack<T>(pack));
      }
    }
  }

  Divisor width;
  int area;
  Divisor runs;
  Divisor channel_tiles;
  bool packed;
};

// Gathers, crops, flips and normalises. A block owns some channels of a run of one sample's pixels,
// and looks their values up in a table. Bound by latency for small images, else by its stores.
// It takes a bh_augmentation, or none.
template <class T, int Channels, class... Augmentation>
__global__ void __launch_bounds__(flat_block, 3)
    gather_batch(const __grid_constant__ bh_batch_request request, const BatchTile<Channels> tiling,
                 Augmentation... augmentation) {
  using Tile = BatchTile<Channels>;
  static_assert(flat_block == UINT8_MAX + 1);
  __shared__ Sample sample;
  __shared__ float table[Channels][flat_block];
  wait_for_prior_grids();
  launch_dependent_grids();
  const auto [runs, tile] = tiling.channel_tiles.divide(static_cast<int>(blockIdx.x));
  const auto [n, run] = tiling.runs.divide(runs);
  const int first = tile * Channels;
  const int count = min(static_cast<int>(request.dims[1]) - first, Channels);
  if (threadIdx.x == 0) {
    sample = draw_sample(request, request.state->cursor + n, augmentation...);
  }
#pragma unroll 4
  for (int c = 0; c < count; ++c) {
    table[c][threadIdx.x] =
        normalised(static_cast<float>(threadIdx.x), static_cast<float>(request.mean[first + c]),
                   static_cast<float>(request.deviation[first + c]));
  }
  __syncthreads();
  if (first == 0 && run == 0 && threadIdx.x == 0) {
    request.out_labels[n] = request.labels[sample.image];
  }
  const int own = run * Tile::run_pixels + static_cast<int>(threadIdx.x);
  unsigned levels[Tile::pixels][Channels];
#pragma unroll
  for (int i = 0; i < Tile::pixels; ++i) {
    const auto [y, x] = tiling.width.divide(own + i * flat_block);
    const std::int64_t source = source_of(request, sample, first, y, x, augmentation...);
#pragma unroll
    for (int c = 0; c < Channels; ++c) {
      levels[i][c] =
          c < count && source >= 0 ? request.images[source + std::int64_t{c} * tiling.area] : 0;
    }
  }
  const std::int64_t* strides = request.layout.strides;
  T* image = static_cast<T*>(request.out_images) + n * strides[0] + first * strides[1];
#pragma unroll
  for (int i = 0; i < Tile::pixels; ++i) {
    float values[Channels];
#pragma unroll
    for (int c = 0; c < Channels; ++c) {
      values[c] = c < count ? table[c][levels[i][c]] : 0;
    }
    if (const auto [y, x] = tiling.width.divide(own + i * flat_block); y < request.dims[2]) {
      tiling.store(values, count, strides[1], image + y * strides[2] + x * strides[3]);
    }
  }
}

template <int Channels, class... Augmentation>
void launch_gather(const bh_batch_request& request, cudaStream_t stream,
                   Augmentation... augmentation) {
  const BatchTile<Channels> tiling(request);
  const std::int64_t blocks = request.dims[0] * tiling.runs.value() * tiling.channel_tiles.value();
  with_gpu_type(request.dtype, [&](auto zero) {
    launch(gather_batch<decltype(zero), Channels, Augmentation...>,
           {static_cast<unsigned>(blocks), flat_block}, stream, request, tiling, augmentation...);
  });
}

template <class... Augmentation>
void load_images(const bh_batch_request& request, cudaStream_t stream,
                 Augmentation... augmentation) {
  if (request.dims[2] * request.dims[3] > 1 << 30) {
    throw Unsupported("an image has more than 2^30 pixels");
  }
  if (request.dims[1] <= 4) {
    launch_gather<4>(request, stream, augmentation...);
  } else {
    launch_gather<16>(request, stream, augmentation...);
  }
}

// Copies a column's samples, one element a thread at a time. `shares` blocks split each sample.
// Bound by latency for tokens and labels, else by memory.
__global__ void gather_column(const __grid_constant__ bh_feed_request request, unsigned shares) {
  __shared__ std::int64_t start;
  wait_for_prior_grids();
  launch_dependent_grids();
  const std::int64_t n = blockIdx.x / shares;
  if (threadIdx.x == 0) {
    start = column_start(request, n);
  }
  __syncthreads();
  for (std::int64_t i = std::int64_t{blockIdx.x % shares} * flat_block + threadIdx.x;
       i < request.from.strides[0]; i += std::int64_t{shares} * flat_block) {
    const std::int64_t place = batch_place(request, n, i);
    if (request.to.dtype == BH_I32) {
      static_cast<std::int32_t*>(request.to.data)[place] =
          static_cast<const std::int32_t*>(request.from.data)[start + i];
    } else {
      store_float(request.to.data, static_cast<bh_dtype>(request.to.dtype), place,
                  static_cast<const float*>(request.from.data)[start + i]);
    }
  }
}

__global__ void end_of_batch(const bh_batch_result result, bh_step_state* state) {
  wait_for_prior_grids();
  launch_dependent_grids();
  count_batch(result, *state);
}

__global__ void end_of_step(const bh_scaler_rule rule, bh_step_state* state) {
  wait_for_prior_grids();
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

cudaError_t load_one_kernel() {
  cudaFuncAttributes attributes{};
  return cudaFuncGetAttributes(&attributes, end_of_step);
}

void StepKernels::load_batch(const bh_batch_request* given, bh_stream stream) {
  load_images(read_descriptor(given), native(stream));
}

void StepKernels::load_augmented(const bh_batch_request* given, const bh_augmentation* augmentation,
                                 bh_stream stream) {
  load_images(read_descriptor(given), native(stream), read_descriptor(augmentation));
}

void StepKernels::load_column(const bh_feed_request* given, bh_stream stream) {
  const bh_feed_request request = read_descriptor(given);
  if (request.to.dtype != BH_I32) {
    require_gpu_type(request.to.dtype);
  }
  constexpr std::int64_t block_elements = std::int64_t{4} * flat_block;
  const auto shares = static_cast<unsigned>(
      std::clamp<std::int64_t>(request.from.strides[0] / block_elements, 1, 1024));
  launch(gather_column, {static_cast<unsigned>(request.to.dims[0]) * shares, flat_block},
         native(stream), request, shares);
}

void StepKernels::finish_batch(const bh_batch_result* result, bh_step_state* state,
                               bh_stream stream) {
  launch(end_of_batch, {1, 1}, native(stream), read_descriptor(result), state);
}

void StepKernels::find_overflow(const bh_span* values, bh_step_state* state, bh_stream stream) {
  launch_flat(packs_of(*values), native(stream), FindOverflow{*values, state});
}

void StepKernels::clear_on_overflow(const bh_span* values, const bh_step_state* state,
                                    bh_stream stream) {
  launch_flat(packs_of(*values), native(stream), ClearOnOverflow{*values, state});
}

void StepKernels::finish_step(const bh_scaler_rule* rule, bh_step_state* state, bh_stream stream) {
  launch(end_of_step, {1, 1}, native(stream), read_descriptor(rule), state);
}

} // namespace bh::cuda
