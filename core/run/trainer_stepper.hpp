#pragma once

#include "run/stepper.hpp"
#include "run/trainer.hpp"

namespace bh::host {

/// Times a trainer's steps with device events. The host never waits inside a burst.
class TrainerStepper final : public Stepper {
public:
  explicit TrainerStepper(Trainer& trainer) : trainer_(trainer) {}

  Burst run_burst(std::int64_t lead_in, const std::vector<std::int64_t>& counts) override;

private:
  Trainer& trainer_;
  std::vector<OpenDevice::Event> events_;
  Buffer states_; // One for each event.
};

} // namespace bh::host
