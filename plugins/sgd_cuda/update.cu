// Unscales, updates and rewrites the half copy of every parameter in one launch. A thread owns 8
// elements. Memory-bound: at O1, 12 bytes read and 10 written per weight.
#include "sgd_cuda/update.hpp"

#include "common/cuda/elements.cuh"

namespace bh::cuda {
namespace {

constexpr int block = SgdChunk::most_elements / pack_size;

__global__ void __launch_bounds__(block)
    sgd(const SgdChunk* chunks, const SgdSettings settings, const bh_step_state* state) {
  const SgdChunk chunk = chunks[blockIdx.x];
  const unsigned pack = threadIdx.x;
  if (state->overflow != 0 || pack >= chunk.weight.count / pack_size) {
    return;
  }
  const auto dtype = static_cast<bh_dtype>(chunk.weight.dtype);
  Floats weight = load_floats(chunk.weight.data, dtype, pack);
  Floats velocity = chunk.velocity != nullptr ? load_floats(chunk.velocity, dtype, pack) : Floats{};
  const Floats gradient =
      load_floats(chunk.gradient.data, static_cast<bh_dtype>(chunk.gradient.dtype), pack);
  const SgdStep<float> step(settings, *state);
#pragma unroll
  for (int i = 0; i < pack_size; ++i) {
    step.apply(weight.at[i], velocity.at[i], gradient.at[i]);
  }
  store_floats(chunk.weight.data, dtype, pack, weight);
  if (chunk.velocity != nullptr) {
    store_floats(chunk.velocity, dtype, pack, velocity);
  }
  if (chunk.copy.data != nullptr) {
    store_floats(chunk.copy.data, static_cast<bh_dtype>(chunk.copy.dtype), pack, weight);
  }
}

} // namespace

void sgd_update(const SgdChunk* chunks, unsigned count, const SgdSettings& settings,
                const bh_step_state* state, cudaStream_t stream) {
  sgd<<<count, block, 0, stream>>>(chunks, settings, state);
  check_launch("sgd");
}

} // namespace bh::cuda
