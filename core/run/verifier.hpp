// Both checks of a cell, with the oracles that they need.
#pragma once

#include "run/job.hpp"
#include "run/trainer.hpp"
#include "verify/group_check.hpp"

namespace bh::host {

/// A cell failed a check.
struct Wrong : std::runtime_error {
  using runtime_error::runtime_error;
};

/// Computes the steps that the job's cell is held to, and writes them to the job's oracle file.
void make_oracle(const Job& job, Progress& progress);

/// Writes what it finds to `record`, and throws Wrong at a fault.
class Verifier {
public:
  /// Without a `tested` backend, only whole steps can be checked.
  Verifier(const Job& job, const OpenDevice& device, const OpenBackend* tested, Progress& progress,
           Json& record);

  void check_groups(const BatchPlan& plan);
  void check_alone(const CompiledPlan& plan, std::int32_t node, const std::string& engine);
  void check_whole_steps(Subject& subject);

private:
  void record_groups();

  const Job& job_;
  Progress& progress_;
  Json& record_;
  OpenDevice cpu_;
  OpenBackend reference_;
  std::optional<OpenBackend> library_; // Only for an fp32 oracle.
  std::optional<GroupChecker> groups_;
};

} // namespace bh::host
