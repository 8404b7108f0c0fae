#pragma once

#include "run/executor.hpp"

namespace bh::host {

struct TrainerSetup {
  PluginUse optimizer;
  PluginUse grad_reset;
  double learning_rate = 0;
  double loss_scale = 1; ///< 0 is dynamic.
};

/// `choice` is one of the cell's plugins.
PluginUse plugin_use(const Cell& cell, const Choice& choice);
TrainerSetup trainer_setup(const Cell& cell);

/// Throws if every step overflows, even at the scale's floor.
void require_progress(const bh_step_state& state);

/// The sizes of the batches that make one update.
using Batches = std::vector<std::int64_t>;

/// Runs whole steps of the workload's task, as replayed graphs where the backend and the device
/// allow it.
class Trainer {
public:
  Trainer(Executor& executor, const TrainerSetup& setup);

  Executor& executor() const { return executor_; }
  double learning_rate() const { return setup_.learning_rate; }
  bool updates() const { return executor_.workload().task == Task::train; }
  bool replays() const;
  bool gradients_pile_up() const;
  const Batches& full_step() const { return full_step_; }

  /// Compiles and runs a plan once, so that nothing is set up lazily inside a capture. That
  /// disturbs the state: call `restart` afterwards.
  const BatchPlan& prepare(std::int64_t batch, Use use);

  /// Starts over from the model's initial weights, or from `values`.
  void restart();
  void restart(const ValueSource& values);

  /// Enqueues what the task has of: reset, each batch's forward and backward, overflow check,
  /// optimizer and scaler. It never waits for the device.
  void step(const Batches& batches);
  /// The same, always as plain launches.
  void enqueue_step(const Batches& batches, StepObserver* observer = nullptr) const;
  /// The next step captures its graph anew.
  void forget_replays();

  /// Waits, reads the state, and passes it through require_progress.
  bh_step_state checked_state() const;

  /// The optimizer's own statement of its update, in fp64. `state` is empty at first.
  void apply_rule(std::uint64_t updates, Values& weight, const Values& gradient,
                  Values& state) const;

private:
  void enqueue_update(bool overflow_is_known) const;

  Executor& executor_;
  TrainerSetup setup_;
  Batches full_step_;
  const bh_optimizer_table& optimizer_table_;
  const bh_grad_reset_table& reset_table_;
  Instance optimizer_;
  Instance reset_;
  std::map<Batches, OpenDevice::Replay> replays_;
};

} // namespace bh::host
