#include "devices/cuda/recipe.hpp"

#include "common/cuda/row_teams.cuh"
#include "devices/group_states.hpp"

#include <bench_host/descriptors.hpp>

namespace bh::cuda {
namespace {

// Each block leaves one sum. A thread takes 8 elements at a time, and adds in fp64, where the
// squares of scaled gradients cannot overflow. Memory-bound: one read per element.
__global__ void __launch_bounds__(team_block) add_squares(const bh_span values, double* sums) {
  wait_for_prior_grids();
  const auto packs = static_cast<std::int64_t>(values.count / pack_size);
  double sum = 0;
  for (std::int64_t pack = std::int64_t{blockIdx.x} * team_block + threadIdx.x; pack < packs;
       pack += std::int64_t{gridDim.x} * team_block) {
    const Floats loaded = load_floats(values.data, static_cast<bh_dtype>(values.dtype), pack);
#pragma unroll
    for (const double value : loaded.at) {
      sum += value * value;
    }
  }
  sum = sum_threads(sum, team_block);
  if (threadIdx.x == 0) {
    sums[blockIdx.x] = sum;
  }
}

// One block adds up the sums, and then each thread writes a group's state. Bound by latency.
__global__ void __launch_bounds__(team_block) fill_states(const bh_group_states request) {
  wait_for_prior_grids();
  double sum = 0;
  for (std::uint64_t i = threadIdx.x; i < request.square_count; i += team_block) {
    sum += request.squares[i];
  }
  sum = sum_threads(sum, team_block);
  for (std::uint32_t group = threadIdx.x; group < request.group_count; group += team_block) {
    write_group_state(request, group, sum);
  }
}

} // namespace

void sum_squares(const bh_span* values, double* sums, bh_stream stream) {
  require_gpu_type(values->dtype);
  launch(add_squares, {unsigned{BH_PARTIAL_SUMS}, team_block}, native(stream), *values, sums);
}

void write_states(const bh_group_states* given, bh_stream stream) {
  launch(fill_states, {1, team_block}, native(stream), read_descriptor(given));
}

} // namespace bh::cuda
