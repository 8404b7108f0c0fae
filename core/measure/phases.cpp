#include "measure/phases.hpp"

#include "base/summary.hpp"
#include "measure/part_log.hpp"

namespace bh::host {

PhaseTimes time_phases(Trainer& trainer, double step_ms) {
  const OpenDevice& device = trainer.executor().backend().device();
  PartLog log(device, {});
  const auto enqueue = [&] {
    log.clear();
    trainer.enqueue_step(trainer.full_step(), &log);
    log.end();
  };
  OpenDevice::Replay replay;
  if (trainer.replays()) {
    enqueue(); // Makes the events outside the capture.
    device->synchronize();
    replay = device.capture(enqueue);
  }

  std::array<std::vector<double>, phase_names.size()> samples;
  // Several samples keep one disturbed step from deciding the shares. A very long step needs one.
  const auto count = std::lround(std::clamp(500 / step_ms, step_ms < 3000 ? 3.0 : 1.0, 15.0));
  for (long sample = 0; sample < count; ++sample) {
    // With a step queued before it, the host runs ahead of the device as it does in the timed run.
    if (device.can_replay()) {
      trainer.step(trainer.full_step());
    }
    if (replay != nullptr) {
      device.launch(replay);
    } else {
      enqueue();
    }
    device->synchronize();
    std::ranges::for_each(samples, [](auto& phase) { phase.push_back(0); });
    for (std::size_t i = 0; i < log.entries().size(); ++i) {
      samples.at(static_cast<std::size_t>(log.entries()[i].part.phase)).back() += log.device_ms(i);
    }
  }
  PhaseTimes times{};
  // The lower quartile, since a disturbance only ever adds time.
  std::ranges::transform(samples, times.begin(), [](auto& phase) { return percentile(phase, 25); });
  return times;
}

double time_all_reduce(Trainer& trainer) {
  std::vector<double> samples(5);
  std::ranges::generate(samples, [&] {
    trainer.comm().wait_for_all();
    return trainer.executor().backend().device().time_ms([&] { trainer.reducer()->finish(); });
  });
  return median(samples);
}

} // namespace bh::host
