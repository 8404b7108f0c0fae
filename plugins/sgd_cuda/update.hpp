#pragma once

#include "common/cuda/runtime.hpp"
#include "common/sgd.hpp"

namespace bh::cuda {

/// One block's share of one parameter. The weight's count holds for all four arrays.
struct SgdChunk {
  static constexpr std::uint64_t most_elements = 2048;

  bh_span weight;
  bh_span gradient;
  bh_span copy;
  void* velocity;
};

/// `chunks` and `state` are device memory.
void sgd_update(const SgdChunk* chunks, unsigned count, const SgdSettings& settings,
                const bh_step_state* state, cudaStream_t stream);

} // namespace bh::cuda
