// The parts of a training step that belong to the device. bh_device_table describes each.
#pragma once

#include "common/cuda/runtime.hpp"

namespace bh::cuda {

void load_batch(const bh_batch_request& request, cudaStream_t stream);
void finish_batch(const bh_batch_result& result, bh_step_state* state, cudaStream_t stream);
void find_overflow(const bh_span& values, bh_step_state* state, cudaStream_t stream);
void clear_on_overflow(const bh_span& values, const bh_step_state* state, cudaStream_t stream);
void finish_step(const bh_scaler_rule& rule, bh_step_state* state, cudaStream_t stream);

} // namespace bh::cuda
