#pragma once

#include "step/device_split.hpp"
#include "step/gradient_reducer.hpp"
#include "step/input_wait.hpp"
#include "step/model_state.hpp"
#include "step/observer.hpp"
#include "step/workload.hpp"

namespace bh::host {

class InputStream;

/// A network compiled for one batch size, with the buffers at its boundary.
struct BatchPlan {
  Mode mode;
  Network network;
  std::vector<void*> buffers;
  std::vector<Buffer> owned;
  std::int32_t* labels; ///< Drawn with each batch of images, even if the graph reads none.
  CompiledPlan plan;    ///< Destroyed first, in case it has left work running on the buffers.
};

/// Runs batches: it holds the data set, the model's state, the plans and their one workspace.
class Executor {
public:
  Executor(const OpenBackend& backend, Workload workload, const Dataset& data);
  ~Executor();

  const OpenBackend& backend() const { return backend_; }
  const Device& device() const { return backend_.device().get(); }
  const Workload& workload() const { return workload_; }
  const ModelState& model() const { return model_; }
  std::uint64_t dataset_bytes() const;
  /// Whether batches come from the host, because the data set is too large. They cannot be
  /// replayed.
  bool streams() const { return stream_ != nullptr; }
  /// So far. It waits for the device.
  InputWait input_wait() const;
  /// This rank's. The ranks share the training set, and each has the whole test set.
  std::int64_t sample_count(Mode mode) const;

  /// Promises that no run adds to the gradients, so that plans compiled from now on may use their
  /// memory until they write them.
  void allow_gradient_reuse() { reuses_gradients_ = true; }

  /// Compiles it on first use, which may move the workspace. `parts` is Workload::network's.
  const BatchPlan& plan(std::int64_t batch, Mode mode, double parts = 0);
  const BatchPlan& full_plan() { return plan(workload_.input.n, Mode::step); }

  /// Draws the batch at the cursor from the training or the test set, runs it, and counts it.
  void enqueue(const BatchPlan& plan, std::int32_t write_mode = BH_OVERWRITE,
               StepObserver* observer = nullptr, GradientReducer* reducer = nullptr) const;
  /// Where a tensor lies once its group has run. It has no data if the plan does not show it.
  TensorRef place(const BatchPlan& plan, std::int32_t tensor) const;
  /// As bytes.
  TensorRef workspace() const;
  /// Of the full batch's plan. It waits for the device.
  Values output() { return download(place(full_plan(), full_plan().network.output)); }

  bh_step_state* device_state() const { return static_cast<bh_step_state*>(state_.get()); }
  /// Both wait for the device.
  bh_step_state read_state() const;
  void edit_state(const std::function<void(bh_step_state&)>& edit) const;

private:
  bh_run run_of(const BatchPlan& plan) const;
  void bind(BatchPlan& plan) const;
  void enqueue_input(const BatchPlan& plan) const;
  void load_images(const BatchPlan& plan, bh_batch_request request) const;
  void enqueue_count(const BatchPlan& plan) const;
  void skip_samples(const BatchPlan& plan, std::int64_t ranks) const;

  const OpenBackend& backend_;
  Workload workload_;
  ModelState model_;
  std::int64_t train_count_;
  std::int64_t test_count_;
  DeviceSplit train_; // Both are empty if the set is streamed.
  DeviceSplit test_;
  std::unique_ptr<InputStream> stream_;
  Buffer mean_;
  Buffer deviation_;
  Buffer state_;
  Buffer workspace_;
  std::uint64_t workspace_bytes_ = 0;
  bool reuses_gradients_ = false;
  std::map<std::tuple<std::int64_t, Mode, double>, BatchPlan> plans_;
};

} // namespace bh::host
