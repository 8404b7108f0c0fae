// The exact results of the steps that every cell of one workload is checked on.
#pragma once

#include "run/executor.hpp"
#include "run/progress.hpp"

namespace bh::host {

inline constexpr int checked_steps = 2;

struct OracleStep {
  double loss = 0;
  /// By variable: a parameter's gradient, or a running statistic after the step.
  std::vector<Values> values;
};

using Oracle = std::vector<OracleStep>;

/// Each step starts from weights of its own, so that the oracle depends on no cell's update.
std::vector<Values> weights_for_step(const Network& network, std::uint64_t seed, int step);

/// Runs `workload` in fp64, or with its tensors stored as `types` says, under `loss_scale`.
Oracle compute_oracle(const OpenBackend& reference, Workload workload, const Dataset& data,
                      Progress& progress, AmpPolicy types = {0, BH_F64}, double loss_scale = 1);

/// For passing an oracle between the processes of one run. Values are kept as fp32.
void write_oracle(const Oracle& oracle, const std::filesystem::path& path);
Oracle read_oracle(const std::filesystem::path& path, const Network& network);

} // namespace bh::host
