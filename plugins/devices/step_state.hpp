// How a batch and a step change the step state, on every device.
#pragma once

#include <bench_host/abi.h>
#include <bench_host/random.hpp>

namespace bh {

BH_HOST_DEVICE inline void count_batch(const bh_batch_result& result, bh_step_state& state) {
  for (std::int64_t i = 0; result.loss != nullptr && i <= result.further_losses; ++i) {
    const double loss = result.loss_dtype == BH_F64 ? static_cast<const double*>(result.loss)[i]
                                                    : static_cast<const float*>(result.loss)[i];
    state.loss_sum += loss * static_cast<double>(result.samples);
  }
  state.correct += result.correct != nullptr ? *result.correct : 0;
  state.cursor += result.samples;
}

/// Apex's dynamic scaler, with a floor.
BH_HOST_DEVICE inline void count_step(const bh_scaler_rule& rule, bh_step_state& state) {
  if (state.overflow != 0) {
    state.overflow = 0;
    state.skipped += 1;
    state.clean_streak = 0;
    state.floor_streak += state.loss_scale <= rule.floor ? 1 : 0;
    state.loss_scale = state.loss_scale / 2 > rule.floor ? state.loss_scale / 2 : rule.floor;
    return;
  }
  state.updates += 1;
  state.floor_streak = 0;
  state.clean_streak += 1;
  if (rule.window != 0 && state.clean_streak >= rule.window) {
    state.clean_streak = 0;
    state.loss_scale = state.loss_scale * 2 < rule.ceiling ? state.loss_scale * 2 : rule.ceiling;
  }
}

} // namespace bh
