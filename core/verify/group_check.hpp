#pragma once

#include "base/progress.hpp"
#include "step/isolated_run.hpp"
#include "verify/finding.hpp"
#include "verify/oracle.hpp"

namespace bh::host {

/// For each input and state of the graph, in the range that its first reader needs.
Arrays random_inputs(Oracle& oracle, const Graph& graph, std::uint64_t seed);

/// Compiles launch groups alone, at their real shapes, and compares them with the oracle on random
/// input.
class GroupChecker {
public:
  /// `guarded` is IsolatedRun's.
  GroupChecker(const OpenBackend& backend, Oracle& oracle, bool guarded = false)
      : backend_(backend), oracle_(oracle), guarded_(guarded) {}

  /// Checks each group of `plan` that differs from all checked before. Stops at the first fault.
  void check_plan(const CompiledPlan& plan, Progress& progress);
  /// Checks some of a plan's nodes as a graph of their own.
  void check_nodes(const CompiledPlan& plan, const std::vector<std::int32_t>& nodes);

  const Finding& worst() const { return worst_; }
  std::size_t checked() const { return seen_.size(); }

private:
  const OpenBackend& backend_;
  Oracle& oracle_;
  bool guarded_;
  std::set<std::string> seen_;
  Finding worst_;
};

} // namespace bh::host
