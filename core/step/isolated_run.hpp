#pragma once

#include "loader/open_backend.hpp"
#include "step/tensor_io.hpp"

namespace bh::host {

/// Memory that is filled with it holds NaN, in every floating-point type.
inline constexpr std::uint8_t nan_byte = 0xFF;

/// Values by tensor index.
using TensorValues = std::map<std::int32_t, Values>;

/// A graph compiled alone, with memory of its own at its boundary.
class IsolatedRun {
public:
  /// If `guarded`, each buffer lies between guard bytes, and `run` throws if the plan writes to
  /// those, to an input or to padding. That hides overruns from tools that look for them.
  IsolatedRun(const OpenBackend& backend, const Graph& graph, std::uint32_t flags,
              bool guarded = false);

  const CompiledPlan& plan() const { return plan_; }

  /// Runs once, from `given`. The workspace and the other outputs start as NaN, so that a value
  /// that is read or returned without being written shows.
  void run(const TensorValues& given, std::int32_t write_mode);
  /// The same, where `fill` sets the tensors that are `given`.
  void run(const std::set<std::int32_t>& given,
           const std::function<void(std::int32_t, const TensorRef&)>& fill,
           std::int32_t write_mode);
  /// For timing: fills the inputs, padding included, with a repeating run of random values.
  void fill_with_noise();
  /// Enqueues another run on the same buffers. `ready` gets the gradients that the plan announces.
  void enqueue(std::int32_t write_mode, std::vector<std::int32_t>* ready = nullptr) const;
  TensorRef place(std::int32_t tensor) const;
  Values read(std::int32_t tensor) const { return download(place(tensor)); }

private:
  void* allocate(std::uint64_t bytes);
  void inspect_guards(const std::string& name, void* buffer, std::uint64_t bytes) const;
  void inspect_buffers(const TensorValues& before) const;

  const Device& device_;
  std::uint64_t guard_bytes_;
  std::vector<Buffer> owned_;
  Buffer state_;
  CompiledPlan plan_; // Destroyed before those, in case it has left work running on them.
  void* workspace_;
  std::vector<void*> buffers_;
  bool holds_noise_ = false;
};

} // namespace bh::host
