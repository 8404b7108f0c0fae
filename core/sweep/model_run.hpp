#pragma once

#include "step/framework.hpp"
#include "sweep/cell_run.hpp"
#include "verify/verifier.hpp"

namespace bh::host {

/// A cell that times a model's whole steps, explains them, and may then train it.
class ModelRun final : public CellRun {
public:
  using CellRun::CellRun;

  Prepared prepare() override;
  RoundDone run_round(std::int64_t own_processes) override;
  void look_for_fault() override;
  void record_checks() override;

private:
  void conclude() override;
  /// Replaces any earlier one.
  StepRunner& make_runner(std::int64_t seed);
  StepRunner& runner() {
    return framework_ ? static_cast<StepRunner&>(*framework_) : trainer_.value();
  }
  InputWait input_wait() const;
  void time_latencies(std::int64_t count);
  void measure();
  void record_rounds();
  void measure_power();
  void run_training();
  void explain();
  void run_conv_layers();
  void record_launches();

  Dataset data_;
  std::optional<Executor> executor_; // With the trainer, or else the framework.
  std::optional<Trainer> trainer_;
  std::optional<Framework> framework_;
  std::optional<Verifier> verifier_;
  InputWait timed_wait_;
  std::vector<double> latencies_;
  std::uint64_t checking_bytes_ = 0; // What verification holds on the device meanwhile.
};

} // namespace bh::host
