// Adds the splits of a weight gradient. A thread owns four elements and every `lanes`-th split, so
// that a small filter with many splits still has loads in flight. Bound by L2.
#include "backends/custom/wgrad_epilogue.cuh"

namespace bh::custom {
namespace {

constexpr int threads = 256;

__device__ float4 operator+(const float4& a, const float4& b) {
  return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w};
}

/// Writes four elements of a filter whose taps have `inputs` each, and the padding that they end
/// in.
__device__ void store_padded(const cuda::Destination& to, std::int64_t index, const float4& value,
                             int inputs) {
  const float terms[4]{value.x, value.y, value.z, value.w};
  const auto pitch = static_cast<int>(cuda::padded(inputs));
  std::int64_t tap = index / inputs;
  auto input = static_cast<int>(index % inputs);
#pragma unroll
  for (const float term : terms) {
    cuda::store_gradient(to, tap * pitch + input, term);
    if (++input == inputs) {
      for (; input < pitch; ++input) {
        cuda::store_float(to.data, to.dtype, tap * pitch + input, 0);
      }
      input = 0;
      ++tap;
    }
  }
}

__global__ void __launch_bounds__(threads)
    sum_partials(const WgradArgs args, int splits, int lanes, int inputs) {
  __shared__ float4 shared[threads];
  const int width = threads / lanes;
  const int lane = static_cast<int>(threadIdx.x) / width;
  const std::int64_t index = (std::int64_t{blockIdx.x} * width + threadIdx.x % width) * 4;
  const bool active =
      index < (args.dbias.data != nullptr ? args.split_elements : args.filter_elements);
  cuda::wait_for_prior_grids();
  float4 total{};
  if (active) {
#pragma unroll 8
    for (int split = lane; split < splits; split += lanes) {
      total = total +
              *reinterpret_cast<const float4*>(args.partials + split * args.split_elements + index);
    }
  }
  shared[threadIdx.x] = total;
  __syncthreads();
  if (!active || lane != 0) {
    return;
  }
  for (int other = 1; other < lanes; ++other) {
    total = total + shared[other * width + threadIdx.x];
  }
  if (index >= args.filter_elements) {
    store_gradient(args.dbias, index - args.filter_elements, total);
  } else if (inputs % pack_size == 0) {
    store_gradient(args.dfilter, index, total);
  } else {
    store_padded(args.dfilter, index, total, inputs);
  }
}

} // namespace

void add_partials(const WgradArgs& gradient, int splits, const Stream& stream, int inputs) {
  if (gradient.partials == nullptr) {
    return;
  }
  constexpr int splits_per_thread = 8;
  int lanes = 1;
  while (lanes < 64 && lanes * splits_per_thread < splits) {
    lanes *= 2;
  }
  const auto blocks =
      static_cast<unsigned>(divide_up(gradient.split_elements / 4, threads / lanes));
  launch(sum_partials, {blocks, threads, 0}, stream, gradient, splits, lanes, inputs);
}

} // namespace bh::custom
