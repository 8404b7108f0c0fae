#pragma once

#include "loader/library.hpp"
#include "step/model_state.hpp"
#include "step/stepper.hpp"
#include "step/workload.hpp"

namespace bh::host {

/// What is verified, timed and trained: a backend's plans under the host's own step, or a
/// framework. A variable is known by its index in Network::variables. Reading waits for the device.
class StepRunner : public Stepper {
public:
  virtual const Workload& workload() const = 0;
  /// Of a full batch's step.
  virtual const Network& network() const = 0;
  virtual std::int64_t sample_count(Mode mode) const = 0;
  const Communicator& comm() const { return *workload().comm; }
  bool updates() const { return workload().task == Task::train; }
  Batches full_step() const { return Batches(workload().accumulate_steps, workload().input.n); }

  /// Starts over from the model's initial weights, or from `values`.
  void restart();
  void restart(const ValueSource& values);
  /// The same, with the weights as they are.
  void reset_history();
  /// Both leave the optimizer's state and the gradients as they are.
  virtual void load(const ValueSource& values) = 0;
  /// Calls `fill` for each place that holds the variable.
  virtual void write(std::size_t variable, const std::function<void(const TensorRef&)>& fill) = 0;

  virtual bh_step_state read_state() const = 0;
  /// With its sums taken over all the ranks.
  bh_step_state with_totals(bh_step_state state) const;
  void edit_state(const std::function<void(bh_step_state&)>& edit);

  /// Both are good until the next call, and give gradients with the last step's loss scale. A
  /// master's half copy has no data if the runner does not expose it. A result is an output, where
  /// the task has no loss, or the input's gradient.
  virtual TensorRef place(std::size_t variable, Storage storage) const = 0;
  virtual TensorRef place_result(std::int32_t tensor) const = 0;
  Values value(std::size_t variable) const { return download(place(variable, Storage::value)); }
  /// All the outputs, end to end.
  Values output() const;
  virtual bool gradients_accumulate() const { return false; }

  /// Both wait. The first gives the device's milliseconds, and the second scores test batches.
  virtual double run_steps(std::span<const Batches> steps) = 0;
  virtual void evaluate(const Batches& batches) = 0;
  /// Milliseconds on the host's clock from enqueueing one step on an idle device to seeing it done.
  virtual double time_latency() = 0;

  double learning_rate() const { return learning_rate_; }
  bool scale_is_dynamic() const { return loss_scale_ == 0; }
  /// With the name that the plugin gives itself.
  const PluginSpec& optimizer_spec() const { return optimizer_spec_; }
  /// The optimizer plugin's own statement of its update.
  void apply_rule(const bh_rule_step& step) const { optimizer_table_.rule(optimizer(), &step); }
  std::uint64_t state_per_weight() const { return optimizer_table_.state_per_weight; }

protected:
  /// A `loss_scale` of 0 is dynamic.
  StepRunner(const PluginSpec& optimizer, double learning_rate, double loss_scale)
      : optimizer_table_(load_table<bh_optimizer_table>(optimizer.file)),
        optimizer_spec_{optimizer.file, optimizer.options, load_plugin(optimizer.file).name},
        learning_rate_(learning_rate), loss_scale_(loss_scale) {}

  virtual void write_state(const bh_step_state& state) = 0;
  /// The optimizer's state and the gradients.
  virtual void clear_history() = 0;
  virtual void* optimizer() const = 0;

  const bh_optimizer_table& optimizer_table_;

private:
  PluginSpec optimizer_spec_;
  double learning_rate_;
  double loss_scale_;
};

/// Apex's constants. It has no floor; this one is 30 halvings from the start.
inline constexpr float initial_scale = 0x1p16F;
inline constexpr bh_scaler_rule dynamic_scaler{sizeof(bh_scaler_rule), 2000, 0x1p-14F, 0x1p24F};

/// Training went beyond what numbers can hold: through its settings, or through a fault.
struct Diverged : Error {
  using Error::Error;
};

/// Throws if every step overflows, even at the scale's floor.
void require_progress(const bh_step_state& state);

} // namespace bh::host
