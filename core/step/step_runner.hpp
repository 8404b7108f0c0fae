#pragma once

#include "step/optimizers.hpp"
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

  const Optimizers& optimizers() const { return optimizers_.value(); }
  const Recipe& recipe() const { return optimizers().recipe(); }
  double learning_rate() const { return recipe().learning_rate; }
  bool scale_is_dynamic() const { return loss_scale_ == 0; }

protected:
  explicit StepRunner(const Cell& cell) : loss_scale_(cell.settings.loss_scale.value()) {}

  /// A constructor calls it once `sample_count` can answer. `model` is Optimizers'.
  void open_optimizers(const Cell& cell, const Network& network, const Device& device,
                       const ModelState* model);

  virtual void write_state(const bh_step_state& state) = 0;
  /// The optimizer's state and the gradients.
  virtual void clear_history() = 0;

private:
  std::optional<Optimizers> optimizers_;
  double loss_scale_; // 0 is dynamic.
};

/// Apex's constants. It has no floor; this one is 30 halvings from the start.
inline constexpr float initial_scale = 0x1p16F;
inline constexpr bh_scaler_rule dynamic_scaler{sizeof(bh_scaler_rule), 2000, 0x1p-14F, 0x1p24F};

/// Training went beyond what numbers can hold: through its settings, or through a fault.
struct Diverged : Error {
  using Error::Error;
};

/// Throws unless all the values of the variable `name` are finite.
void require_finite(const Values& values, const std::string& name);

/// Throws if every step overflows, even at the scale's floor.
void require_progress(const bh_step_state& state);

} // namespace bh::host
