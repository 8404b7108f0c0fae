// The sum of a tensor, or of the product of two, along any axes. Memory-bound.
#include "common/cuda/arithmetic.hpp"
#include "common/cuda/axis_sums.cuh"

namespace bh::cuda {
namespace {

struct Products : TwoOperands {
  __device__ void add(int, const Loaded& in, Floats (&total)[1]) const {
    const Floats value = in.a.floats(dtype);
    total[0] = b != nullptr ? total[0] + value * in.b.floats(b_dtype) : total[0] + value;
  }
};

} // namespace

void add_splits(const void* partials, int splits, int packs, const AxisResult& result,
                cudaStream_t stream) {
  const AxisTiling tiling({splits, pack_size, 1, packs}, {1, pack_size, 1, packs}, 0);
  launch_axis_sums(Products{{BH_F32, partials, nullptr}}, tiling, result, nullptr, stream);
}

void reduce_sum(const Reduction& args, const Reducer& reducer, cudaStream_t stream) {
  using enum AxisResult::Form;
  launch_axis_sums(Products{{args.x.dtype, args.x.data, args.factor.data, args.factor.dtype}},
                   AxisTiling(args.from, args.to, reducer.multiprocessors),
                   {args.sums, args.dtype, args.scale, args.to.c == 1 ? one_channel : packs},
                   reducer.scratch, stream);
}

std::uint64_t reduction_scratch_bytes(const Shape& from, const Shape& to, const Reducer& reducer) {
  return AxisTiling(from, to, reducer.multiprocessors).scratch_bytes(Products::sums);
}

} // namespace bh::cuda
