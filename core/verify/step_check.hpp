#pragma once

#include "run/subject.hpp"
#include "verify/compare.hpp"
#include "verify/oracle.hpp"

namespace bh::host {

struct StepFindings {
  Finding loss;
  Finding output;
  Finding gradient;
  Finding statistics;
  Finding update; ///< Its error is a multiple of what rounding explains.

  /// The earliest in the step that failed, or null.
  const Finding* fault() const;
};

/// Runs the very step that is timed, twice in a row. Its loss or output, gradients and running
/// statistics are held to the oracle, and the new weights to the optimizer's rule. A gradient may
/// be off by the tolerance of its precision, or by `allowance` if that is more.
StepFindings check_steps(Subject& subject, const Oracle& oracle, double allowance = 0);

/// How far rounding alone moves this network's worst gradient: the error of `backend`, the
/// oracle's, when it stores tensors in the workload's types. O0 is measured in fp16, which flips
/// ReLUs for certain, where fp32 flips one only now and then. Each `draw` flips others.
double rounding_noise(const OpenBackend& backend, const Workload& workload, const Dataset& data,
                      const Oracle& oracle, Progress& progress, int draw);

/// Two right implementations differ in which ReLUs they flip, so one may be twice as far off as
/// the other. A stray flip in fp32 does less than all of fp16's. Past 0.75 nothing is proved.
inline double allowance_for(double noise, bool strict_fp32) {
  return std::min(noise * (strict_fp32 ? 0.5 : 2), 0.75);
}

} // namespace bh::host
