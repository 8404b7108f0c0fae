// The losses that add up a term for each element, and their gradients: the plain sum, and the mean
// squared error. All are memory-bound.
#include "common/cuda/axis_sums.cuh"
#include "common/cuda/losses.hpp"

namespace bh::cuda {
namespace {

/// One warp.
struct SumOfChannels {
  const float* sums;
  std::int64_t channels;
  float* total;

  __device__ void operator()(std::int64_t lane) const {
    float own = 0;
    for (std::int64_t c = lane; c < channels; c += 32) {
      own += sums[c];
    }
    own = warp_sum(own);
    if (lane == 0) {
      *total = own;
    }
  }
};

struct SumGradient : LossGradient {
  Rows rows;

  __device__ void operator()(std::int64_t pack) const {
    const std::int64_t first =
        rows.channels % pack_size == 0 ? 0 : pack % rows.packs_per_row() * pack_size;
    Floats value;
#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      value.at[i] = first + i < rows.channels ? *scale * weight : 0.0F;
    }
    store_floats(dx, rows.dtype, pack, value);
  }
};

struct SquaredErrors : TwoOperands {
  __device__ Floats error(const Loaded& in) const {
    return in.a.floats(dtype) - in.b.floats(dtype);
  }

  __device__ void add(int, const Loaded& in, Floats (&total)[1]) const {
    const Floats difference = error(in);
    total[0] = total[0] + difference * difference;
  }
};

struct SquaredErrorGradient : LossGradient {
  SquaredErrors errors;
  float share;

  __device__ void operator()(std::int64_t pack) const {
    const Floats difference = errors.error(errors.load(static_cast<int>(pack)));
    store_floats(dx, errors.dtype, pack, difference * (2 * *scale * weight * share));
  }
};

float share_of(const Regression& args) { return 1 / static_cast<float>(args.shape.elements()); }

} // namespace

void mean_squared_error(const Regression& args, float* loss, const Reducer& reducer,
                        cudaStream_t stream) {
  launch_axis_sums(SquaredErrors{{args.dtype, args.x, args.target}},
                   AxisTiling(args.shape, {}, reducer.multiprocessors),
                   {loss, BH_F32, share_of(args), AxisResult::Form::one_float}, reducer.scratch,
                   stream);
}

void mean_squared_error_backward(const Regression& args, const LossGradient& gradient,
                                 cudaStream_t stream) {
  launch_flat(packs_of(args.shape), stream,
              SquaredErrorGradient{gradient, {{args.dtype, args.x, args.target}}, share_of(args)});
}

void sum(const Rows& rows, const void* x, float* total, const Reducer& reducer,
         cudaStream_t stream) {
  // The scratch memory begins with per-channel arrays, which a bias's gradient does not use.
  auto* sums = static_cast<float*>(reducer.scratch);
  bias_backward(rows, x, {sums}, reducer, stream);
  launch_flat(32, stream, SumOfChannels{sums, rows.channels, total});
}

void sum_backward(const Rows& rows, const LossGradient& gradient, cudaStream_t stream) {
  launch_flat(rows.packs(), stream, SumGradient{gradient, rows});
}

} // namespace bh::cuda
