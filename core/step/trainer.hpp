#pragma once

#include "step/evidence.hpp"
#include "step/step_runner.hpp"

namespace bh::host {

/// `choice` is one of the cell's plugins.
PluginSpec plugin_spec(const Cell& cell, const Choice& choice);
/// The backend that takes the ops which the cell's own refuses, if there is one.
std::optional<PluginSpec> rest_spec(const Cell& cell);

/// Runs whole steps of the workload's task, as replayed graphs where the backend and the device
/// allow it.
class Trainer final : public StepRunner {
public:
  Trainer(Executor& executor, const Cell& cell);

  Executor& executor() const { return executor_; }
  bool replays() const;
  GradientReducer* reducer() const { return reducer_.get(); } ///< Null without a collective.

  /// Compiles and runs a plan once, so that nothing is set up lazily inside a capture. That
  /// disturbs the state: call `restart` afterwards.
  const BatchPlan& prepare(std::int64_t batch, Mode mode, double parts = 0);
  /// From now on each step leaves evidence, through the checker in `file`.
  void keep_evidence(const std::filesystem::path& file);
  const Evidence* evidence() const { return evidence_.get(); } ///< Null before that.
  /// Of a step's first batch.
  std::int32_t write_mode() const { return static_cast<std::int32_t>(reset_table_.write_mode); }

  /// Enqueues what the task has of: reset, each batch's forward and backward, averaging over
  /// the ranks, overflow check, optimizer and scaler. It never waits for the device.
  void step(const Batches& batches);
  /// The same, always as plain launches.
  void enqueue_step(const Batches& batches, StepObserver* observer = nullptr) const;
  /// The step's end: overflow check, unless a plan has made it, optimizer and scaler.
  void enqueue_update(bool overflow_is_known) const;
  /// The next step captures its graph anew.
  void forget_replays();

  const Workload& workload() const override { return executor_.workload(); }
  const Network& network() const override { return executor_.full_plan().network; }
  std::int64_t sample_count(Mode mode) const override { return executor_.sample_count(mode); }
  void load(const ValueSource& values) override { executor_.model().load(values); }
  bh_step_state read_state() const override { return executor_.read_state(); }
  void write(std::size_t variable, const std::function<void(const TensorRef&)>& fill) override;
  TensorRef place(std::size_t variable, Storage storage) const override {
    return executor_.model().place(variable, storage);
  }
  TensorRef place_result(std::int32_t tensor) const override {
    return executor_.place(executor_.full_plan(), tensor);
  }
  bool gradients_accumulate() const override;
  double run_steps(std::span<const Batches> steps) override;
  void evaluate(const Batches& batches) override;
  double time_latency() override;
  /// The host never waits inside a burst.
  Burst run_burst(std::int64_t lead_in, const std::vector<std::int64_t>& counts) override;

private:
  void write_state(const bh_step_state& state) override;
  void clear_history() override;

  Executor& executor_;
  const bh_grad_reset_table& reset_table_;
  Instance reset_{nullptr, nullptr};
  std::unique_ptr<GradientReducer> reducer_; // Both must outlive the graphs that hold their work.
  std::unique_ptr<Evidence> evidence_;
  std::map<Batches, OpenDevice::Replay> replays_;
  std::vector<OpenDevice::Event> marks_; // Of a burst.
  Buffer marked_states_;
};

} // namespace bh::host
