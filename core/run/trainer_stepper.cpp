#include "run/trainer_stepper.hpp"

#include "run/stopwatch.hpp"

namespace bh::host {

Burst TrainerStepper::run_burst(std::int64_t lead_in, const std::vector<std::int64_t>& counts) {
  const OpenDevice& device = trainer_.executor().backend().device();
  const std::size_t marks = counts.size() + 1;
  if (events_.size() < marks) {
    std::generate_n(std::back_inserter(events_), marks - events_.size(),
                    [&] { return device.make_event(); });
    states_ = device->allocate(marks * sizeof(bh_step_state));
  }

  Burst burst{{}, std::vector<bh_step_state>(marks), HUGE_VAL};
  const Stopwatch watch;
  double steps = 0;
  for (std::size_t mark = 0; mark < marks; ++mark) {
    for (std::int64_t i = 0; i < (mark == 0 ? lead_in : counts[mark - 1]); ++i) {
      trainer_.step(trainer_.full_step());
      // The least, because the first step finds cold caches, and later ones may find a full queue.
      burst.enqueue_ms = std::min(burst.enqueue_ms, watch.ms() / ++steps);
    }
    device->call(&bh_device_table::copy, offset_by(states_.get(), mark * sizeof(bh_step_state)),
                 trainer_.executor().device_state(), sizeof(bh_step_state), device->stream());
    device.record(events_[mark]);
  }
  device->copy_now(burst.states.data(), states_.get(), marks * sizeof(bh_step_state));
  for (std::size_t i = 0; i < counts.size(); ++i) {
    burst.ms.push_back(device.elapsed_ms(events_[i], events_[i + 1]));
  }
  require_progress(burst.states.back());
  return burst;
}

} // namespace bh::host
