// What is measured of an op alone, as results.json stores it.
#pragma once

#include "measure/ceilings.hpp"

namespace bh::host {

class OpenProfiler;
class OpRunner;

struct PassTime {
  std::string name; ///< forward, backward, wgrad or dgrad
  std::string engine;
  std::int64_t flops = 0;
  std::uint64_t bytes = 0; ///< Its operands and its results, once.
  double ms = 0;
  std::optional<double> floor_ms = {};
  /// For how long a profiler saw the device busy with it, and with which kernels.
  std::optional<double> kernel_ms = {};
  Names kernels = {};
  BH_FIELDS(name, engine, non_negative(flops), bytes, positive(ms), floor_ms, kernel_ms,
            omit_empty(kernels))
};

struct OpTimes {
  std::int64_t count = 1; ///< How many of the model's layers have this shape.
  std::vector<PassTime> passes = {};
  BH_FIELDS(positive(count), non_empty(passes))
};

/// The medians of the runner's last `samples`, scaled to add up to `step_ms`.
std::vector<PassTime> pass_times(const OpRunner& runner, std::size_t samples, double step_ms);

/// Raises the ceilings to the fastest pass, and sets each `floor_ms` from them.
void add_floors(std::vector<PassTime>& passes, Ceilings& ceilings);

/// Runs further steps under a profiler that has started, and sets `kernel_ms` and `kernels`.
void add_kernel_times(std::vector<PassTime>& passes, OpRunner& runner,
                      const OpenProfiler& profiler);

} // namespace bh::host
