#pragma once

#include "loader/open_backend.hpp"
#include "run/tensor_io.hpp"

namespace bh::host {

/// Values by tensor index.
using TensorValues = std::map<std::int32_t, Values>;

/// A graph compiled alone, with memory of its own at its boundary.
class IsolatedRun {
public:
  IsolatedRun(const OpenBackend& backend, const Graph& graph, std::uint32_t flags);

  const CompiledPlan& plan() const { return plan_; }

  /// Runs once, from `given`. The workspace and the other outputs start as NaN, so that a value
  /// that is read or returned without being written shows.
  void run(const TensorValues& given, std::int32_t write_mode);
  /// For timing: fills the inputs, padding included, with a repeating run of random values.
  void fill_with_noise();
  /// Enqueues another run on the same buffers.
  void enqueue(std::int32_t write_mode) const;
  Values read(std::int32_t tensor) const;

private:
  const Device& device_;
  CompiledPlan plan_;
  Buffer workspace_;
  Buffer state_;
  std::vector<Buffer> owned_;
  std::vector<void*> buffers_;
};

} // namespace bh::host
