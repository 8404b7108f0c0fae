// A parameter group's step state, on every device.
#pragma once

#include <bench_host/abi.h>
#include <bench_host/random.hpp>

#include <cmath>
#include <numbers>

namespace bh {

BH_HOST_DEVICE inline double schedule_factor(const bh_schedule& schedule, std::uint64_t step) {
  const std::uint64_t t = step % schedule.period;
  if (t < schedule.warmup) {
    return schedule.start +
           (1 - schedule.start) * static_cast<double>(t) / static_cast<double>(schedule.warmup);
  }
  const std::uint64_t seen = t / schedule.stride * schedule.stride;
  if (schedule.decay == BH_DECAY_NONE || seen <= schedule.warmup) {
    return 1;
  }
  if (seen >= schedule.length) {
    return schedule.end;
  }
  const double done = static_cast<double>(seen - schedule.warmup) /
                      static_cast<double>(schedule.length - schedule.warmup);
  const double left =
      schedule.decay == BH_DECAY_LINEAR ? 1 - done : (1 + std::cos(std::numbers::pi * done)) / 2;
  return schedule.end + (1 - schedule.end) * left;
}

/// `squares` is the sum of the request's. An optimizer divides by the loss scale, and so clips.
BH_HOST_DEVICE inline void write_group_state(const bh_group_states& request, std::uint32_t group,
                                             double squares) {
  bh_step_state state = *request.state;
  const bh_schedule& schedule = request.schedules[group];
  state.learning_rate *= schedule.gain * schedule_factor(schedule, state.updates + state.skipped);
  if (request.square_count > 0) {
    const double excess = (std::sqrt(squares) / state.loss_scale + 1e-6) / request.max_norm;
    state.loss_scale = static_cast<float>(state.loss_scale * (excess <= 1 ? 1 : excess));
  }
  request.states[group] = state;
}

} // namespace bh
