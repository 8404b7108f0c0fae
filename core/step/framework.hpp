#pragma once

#include "loader/open_device.hpp"
#include "step/framework_input.hpp"
#include "step/step_runner.hpp"
#include "step/trainer.hpp"

namespace bh::host {

/// A framework plugin with a cell's model loaded. bh_framework_table describes the calls.
class Framework final : public StepRunner {
public:
  /// `device` serves only the optimizer plugin, whose rule the framework is held to.
  Framework(const OpenDevice& device, const Cell& cell, Workload workload, const Dataset& data);

  Properties describe() const { return collect_properties(table_.describe, self_.get()); }
  std::uint32_t plan_flags() const { return plan_flags_; }
  double loading_seconds() const { return loading_seconds_; }
  bh_memory_use memory_use() const;
  InputWait input_wait() const { return input_.waited(); }

  const Workload& workload() const override { return workload_; }
  const Network& network() const override { return network_; }
  std::int64_t sample_count(Mode mode) const override {
    return mode == Mode::step ? train_count_ : test_count_;
  }
  void load(const ValueSource& values) override;
  bh_step_state read_state() const override { return state_; }
  void write(std::size_t variable, const std::function<void(const TensorRef&)>& fill) override;
  TensorRef place(std::size_t variable, Storage storage) const override;
  TensorRef place_result(std::int32_t tensor) const override;
  double run_steps(std::span<const Batches> steps) override;
  void evaluate(const Batches& batches) override { run(batches, 0, {1}, true); }
  double time_latency() override;
  Burst run_burst(std::int64_t lead_in, const std::vector<std::int64_t>& counts) override;

private:
  void write_state(const bh_step_state& state) override { state_ = state; }
  void clear_history() override { call(table_.restart, self_.get()); }
  TensorRef staging_for(std::int32_t tensor) const;
  TensorRef read(std::int32_t tensor, std::int32_t what) const;
  Burst run(const Batches& batches, std::int64_t lead_in, const std::vector<std::int64_t>& counts,
            bool evaluates = false);

  Workload workload_;
  Network network_;
  const bh_framework_table& table_;
  Instance self_;
  FrameworkInput input_;
  std::int64_t train_count_ = 0;
  std::int64_t test_count_ = 0;
  std::uint32_t plan_flags_ = 0;
  double loading_seconds_ = 0;
  double wall_ms_ = 0;        // Of the last burst.
  double gradient_scale_ = 1; // The loss scale that it began with.
  bh_step_state state_{};
  mutable BulkVector<float> staged_;
};

} // namespace bh::host
