#pragma once

#include "sweep/cell_run.hpp"
#include "verify/op_audit.hpp"

namespace bh::host {

/// A cell that times one op alone.
class OpRun final : public CellRun {
public:
  using CellRun::CellRun;

  Prepared prepare() override;
  void record_checks() override;

private:
  void conclude() override;
  void compile();
  /// Loads the inputs, and checks the op unless `verify` is off. Returns what is to be timed.
  Stepper& checked_steps();
  void record_rounds();
  void trace_kernels();

  Workload workload_ = workload_of(settings_);
  std::int64_t layer_count_ = 1; // Of the model's, that have this shape.
  std::optional<OpRunner> runner_;
  std::optional<OpenDevice> cpu_; // For an oracle that is not on the cell's device.
  std::optional<Oracle> oracle_;
  std::optional<OpAudit> audit_;
};

} // namespace bh::host
