// The parts of a training step that belong to the device. Their tables describe each.
#pragma once

#include "common/cuda/runtime.hpp"

namespace bh::cuda {

/// Loads a kernel without running it. That fails if the build has no code for the current GPU.
cudaError_t load_one_kernel();

struct StepKernels {
  static void load_batch(const bh_batch_request* given, bh_stream stream);
  static void load_augmented(const bh_batch_request* given, const bh_augmentation* augmentation,
                             bh_stream stream);
  static void load_column(const bh_feed_request* given, bh_stream stream);
  static void finish_batch(const bh_batch_result* result, bh_step_state* state, bh_stream stream);
  static void find_overflow(const bh_span* values, bh_step_state* state, bh_stream stream);
  static void clear_on_overflow(const bh_span* values, const bh_step_state* state,
                                bh_stream stream);
  static void finish_step(const bh_scaler_rule* rule, bh_step_state* state, bh_stream stream);
};

} // namespace bh::cuda
