#pragma once

#include "common/planning/launch.hpp"

#include <optional>
#include <set>

namespace bh::planning {

/// Runs launches in order, those that may overlap on a second stream, out of one workspace.
class StreamPlan final : public Plan {
public:
  /// There is one launch for each fusion. `flags` are the plan's BH_PLAN_ flags. With a null
  /// `side`, everything runs on one stream.
  StreamPlan(Graph graph, const std::vector<Fusion>& fusions, std::vector<Launch> launches,
             cudaStream_t side, std::uint32_t flags);

  const PlanInfo& info() const override { return info_; }
  void run(const bh_run& run) override;
  bh_view locate(std::int32_t tensor, const bh_run& run) const override;

private:
  struct Step {
    Launch launch;
    cuda::Event done;    ///< Set only for steps on the side stream.
    std::size_t retired; ///< The last step that it may overlap.
  };

  std::vector<std::size_t> steps_that(Overlap overlap) const;
  void assign_streams();
  void place_memory();
  void find_stored();
  void zero_for(const bh_run& run) const;
  void bind(const Launch& launch, const bh_run& run);

  Graph graph_;
  std::vector<Step> steps_;
  Lane side_;
  std::vector<void*> buffers_; // By tensor; those of a launch are set just before it runs.
  cuda::Event fork_ = cuda::make_event(cudaEventDisableTiming);
  std::optional<Memory> memory_;
  std::vector<std::uint64_t> zeroed_; // Where each step's zeroed memory starts, then the end.
  std::set<std::int32_t> stored_;     // Results that are still there when their launch ends.
  PlanInfo info_;
};

} // namespace bh::planning
