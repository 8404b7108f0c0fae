#pragma once

#include "graph/subgraph.hpp"
#include "run/progress.hpp"
#include "verify/compare.hpp"
#include "verify/isolated_run.hpp"

namespace bh::host {

/// Holds launch groups to the oracle, one at a time, at their real shapes, on random input.
class GroupChecker {
public:
  /// `oracle` computes in fp64. `guarded` is IsolatedRun's.
  GroupChecker(const OpenBackend& backend, const OpenBackend& oracle, bool guarded = false)
      : backend_(backend), oracle_(oracle), guarded_(guarded) {}

  /// Holds groups of more than `least_macs` multiply-adds to `faster`, in strict fp32, instead.
  void delegate(const OpenBackend& faster, std::int64_t least_macs) {
    faster_ = &faster;
    least_macs_ = least_macs;
  }

  /// Checks each group of `plan` that differs from all checked before. Stops at the first fault.
  void check_plan(const CompiledPlan& plan, Progress& progress);

  /// Checks some of a plan's nodes as a graph of their own. If `engine` is given, they must come
  /// out as one group with that engine again.
  void check_nodes(const CompiledPlan& plan, const std::vector<std::int32_t>& nodes,
                   const std::string* engine = nullptr);

  const Finding& worst() const { return worst_; }
  std::size_t checked() const { return seen_.size(); }
  std::size_t delegated() const { return delegated_; }

private:
  const OpenBackend& backend_;
  const OpenBackend& oracle_;
  bool guarded_;
  const OpenBackend* faster_ = nullptr;
  std::int64_t least_macs_ = 0;
  std::size_t delegated_ = 0;
  std::set<std::string> seen_;
  Finding worst_;
};

} // namespace bh::host
