// The results that every cell of one workload is checked against.
#pragma once

#include "run/executor.hpp"
#include "run/progress.hpp"

namespace bh::host {

inline constexpr int checked_steps = 2;

/// How a backend is asked for a plan that others are held to.
inline constexpr std::uint32_t oracle_flags = BH_UNFUSED | BH_UNTIMED | BH_DETERMINISTIC;

struct OracleStep {
  double loss = 0;
  Values output;         ///< Where the task has no loss.
  Values input_gradient; ///< Where it was asked for.
  /// By variable: a parameter's gradient, if any, averaged over the ranks, or a running statistic
  /// after the step.
  std::vector<Values> values;
};

using Oracle = std::vector<OracleStep>;

/// Each step starts from weights of its own, so that the oracle depends on no cell's update.
ValueSource weights_for_step(const Network& network, std::uint64_t seed, int step);

/// Reads what a step left in an executor or a subject, apart from the variables. The loss's sum
/// must have been zero before.
OracleStep read_results(auto& source, const Network& network, double loss_scale) {
  const Workload& workload = source.workload();
  return {source.read_state().loss_sum /
              static_cast<double>(workload.accumulate_steps * workload.input.n),
          network.loss < 0 ? source.output() : Values(),
          network.input_gradient >= 0 ? source.unscaled_input_gradient(loss_scale) : Values(),
          {}};
}

/// Runs `workload` in fp64, or with its tensors stored as `types` says, under `loss_scale`. A
/// `draw` above 0 moves the weights by up to a quarter of a rounding, so that close calls fall
/// anew.
Oracle compute_oracle(const OpenBackend& backend, Workload workload, const Dataset& data,
                      Progress& progress, AmpPolicy types = {0, BH_F64}, double loss_scale = 1,
                      int draw = 0);

/// For passing an oracle between the processes of one run. Values are kept as fp32.
void write_oracle(const Oracle& oracle, const std::filesystem::path& path);
Oracle read_oracle(const std::filesystem::path& path, const Network& network);

} // namespace bh::host
