// Runs and times one op's passes, with nothing else in the measured time. docs/single_ops.md
// describes the method.
#pragma once

#include "loader/open_profiler.hpp"
#include "step/evidence.hpp"
#include "step/stepper.hpp"

namespace bh::host {

/// Nodes that are compiled and timed together.
struct OpPass {
  std::string name;
  Tensors origins; ///< Its tensors' indices in the op's graph.
  std::vector<void*> buffers;
  CompiledPlan plan;
  std::unique_ptr<Evidence> evidence = {}; ///< Its columns have the tensor indices of `plan`.
  std::vector<double> samples_ms = {};     ///< The mean time of a launch, in each sample so far.
};

/// A step launches each pass once. Outside the measured time, it first overwrites the pass's
/// results, then logs evidence of them, and at its end changes the inputs, which have one set of
/// values in the even steps and another in the odd ones.
class OpRunner final : public Stepper {
public:
  /// `graph` comes from cut_layer, and `checker` is a plugin for the backend's device. If
  /// `flushes`, each pass starts with its operands out of the device's caches.
  OpRunner(const OpenBackend& backend, Graph graph, std::uint32_t flags,
           const std::filesystem::path& checker, bool flushes);

  const Graph& graph() const { return graph_; }
  const std::vector<OpPass>& passes() const { return passes_; }
  bool replays() const { return slots_[0].replay != nullptr; }
  /// So far, untimed ones included.
  std::uint64_t steps() const { return steps_; }
  /// Of a tensor that enters or leaves a pass.
  TensorRef place(std::int32_t tensor) const;
  /// Call after writing inputs. A plan that may prepare constant weights then runs once, since
  /// timed launches find them prepared.
  void note_new_inputs();
  /// Gives `to` the values that each launch finds in a result's place: NaN, or for a running
  /// statistic positive values.
  void write_prior_values(std::int32_t tensor, const bh_view& to) const;

  Burst run_burst(std::int64_t lead_in, const std::vector<std::int64_t>& counts) override;
  /// One more step, as plain launches, in which each pass is a range. They are numbered from 1.
  void trace_step(const OpenProfiler& profiler);

private:
  /// The even or the odd steps. While the host reads the events of one, the other keeps the device
  /// busy.
  struct Slot {
    double gain = 1; ///< What the step's end multiplies the changing inputs by.
    std::vector<std::array<OpenDevice::Event, 3>> events = {}; ///< By pass.
    OpenDevice::Replay replay = {};
  };

  void add_pass(const OpenBackend& backend, const std::string& name, std::uint32_t flags);
  void log_results(OpPass& pass, const std::filesystem::path& checker) const;
  void enqueue_step(const Slot& slot, const OpenProfiler* profiler = nullptr) const;
  void enqueue_marker() const;
  void flush_caches() const;
  /// Each pass's total milliseconds in so many steps. Waits for them.
  std::vector<double> run_steps(std::int64_t count);

  const OpenDevice& device_;
  OpenChecker checker_;
  Graph graph_;
  std::map<std::int32_t, double> changing_; // Inputs, each with the sign of its gain.
  std::uint64_t weights_version_ = 0;
  std::vector<Buffer> buffers_; // By tensor.
  Buffer workspace_;
  Buffer state_;   // The plans', which never changes: dropout keeps its mask.
  Buffer counter_; // A state whose cursor counts the steps.
  std::uint64_t flush_bytes_;
  Buffer flush_buffer_;
  std::vector<OpPass> passes_;
  std::array<Slot, 2> slots_;
  std::uint64_t steps_ = 0;
};

} // namespace bh::host
