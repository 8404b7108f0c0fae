#include "common/planning/plan.hpp"

#include <bench_host/workspace.hpp>

#include <bit>
#include <deque>
#include <optional>
#include <set>
#include <span>

namespace bh::planning {
namespace {

/// How many launches the side stream may fall behind. Each one keeps its inputs alive, and
/// memory is fullest as the backward pass begins, so the first ones may not fall as far.
constexpr std::size_t side_lag(std::size_t launch) {
  return std::min<std::size_t>(1 + launch / 3, 12);
}

class StreamPlan final : public Plan {
public:
  StreamPlan(Graph graph, const std::vector<Fusion>& fusions, std::vector<Launch> launches,
             cudaStream_t side, std::uint32_t flags)
      : graph_(std::move(graph)), side_{side, true}, buffers_(graph_.tensors.size()) {
    info_.flags = flags;
    for (std::size_t i = 0; i < launches.size(); ++i) {
      info_.groups.push_back({fusions[i].nodes(), launches[i].engine, launches[i].group_flags});
      steps_.push_back({std::move(launches[i]), nullptr, i});
    }
    assign_streams();
    place_memory();
    find_stored();
  }

  const PlanInfo& info() const override { return info_; }

  void run(const bh_run& run) override {
    if (memory_->borrows() && run.write_mode == BH_ADD) {
      throw Error("cannot add to gradients whose memory was given as spare");
    }
    const Stream main{cuda::native(run.stream)};
    zero_for(run);
    bind_zeroed(run);
    std::uint32_t* overflow =
        (info_.flags & BH_PLAN_SETS_OVERFLOW) != 0 ? &run.state->overflow : nullptr;

    std::deque<const Step*> running; // On the side stream, oldest first.
    for (std::size_t i = run.first_group; i < run.first_group + run.group_count; ++i) {
      const auto due = std::find_if(running.rbegin(), running.rend(),
                                    [&](const Step* step) { return step->last_overlap < i; });
      if (due != running.rend()) {
        cuda::wait(main.handle, (*due)->done);
        running.erase(running.begin(), due.base());
      }
      const Step& step = steps_[i];
      const Stream& stream = step.done ? side_ : main;
      if (step.done && (i == run.first_group || !steps_[i - 1].done)) {
        cuda::record(fork_, main.handle);
        cuda::wait(stream.handle, fork_);
      }
      void* scratch = memory_->scratch(i, run.workspace);
      bind(step.launch, run);
      step.launch.run({graph_, buffers_, stream, scratch, offset_by(run.workspace, zeroed_[i]),
                       run.write_mode == BH_ADD, overflow, run.state});
      for (const std::int32_t node : info_.groups[i].nodes) {
        signal_gradients(graph_, graph_.nodes[node], run,
                         reinterpret_cast<bh_stream>(stream.handle));
      }
      if (step.done) {
        cuda::record(step.done, stream.handle);
        running.push_back(&step);
      }
    }
    if (!running.empty()) {
      cuda::wait(main.handle, running.back()->done);
    }
  }

  bh_view locate(std::int32_t tensor, const bh_run& run) const override {
    return stored_.contains(tensor)
               ? view_of(graph_.tensors[tensor], memory_->tensor(tensor, run.workspace))
               : bh_view{};
  }

private:
  struct Step {
    Launch launch;
    cuda::Event done;         ///< Set only for steps on the side stream.
    std::size_t last_overlap; ///< The last step that it may overlap.
  };

  std::vector<std::size_t> steps_that(Overlap overlap) const {
    std::vector<std::size_t> found;
    for (std::size_t i = 0; side_.handle != nullptr && i < steps_.size(); ++i) {
      if (steps_[i].launch.overlap == overlap) {
        found.push_back(i);
      }
    }
    return found;
  }

  void assign_streams() {
    const std::vector<std::size_t> deferred = steps_that(Overlap::deferred);
    for (std::size_t i = 0; i < deferred.size(); ++i) {
      Step& step = steps_[deferred[i]];
      step.done = cuda::make_event(cudaEventDisableTiming);
      const std::size_t limit = i + side_lag(i);
      step.last_overlap = (limit < deferred.size() ? deferred[limit] : steps_.size()) - 1;
    }

    std::map<std::int32_t, std::size_t> first_use; // By a launch on the main stream.
    for (const std::size_t i : steps_that(Overlap::none)) {
      for (const std::int32_t tensor : steps_[i].launch.tensors) {
        first_use.emplace(tensor, i);
      }
    }
    // The main stream runs the first of these itself. It waits for the rest in batches that
    // double, which keeps the waits few.
    const std::vector<std::size_t> early = steps_that(Overlap::early);
    std::size_t needed = steps_.size();
    for (std::size_t end = early.size(); end > 1; end = std::bit_floor(end - 1)) {
      const auto batch = std::span(early).first(end).subspan(std::bit_floor(end - 1));
      for (const std::size_t i : batch) {
        for (const std::int32_t tensor : steps_[i].launch.tensors) {
          needed = first_use.contains(tensor) ? std::min(needed, first_use[tensor]) : needed;
        }
      }
      for (const std::size_t i : batch) {
        steps_[i].done = cuda::make_event(cudaEventDisableTiming);
        steps_[i].last_overlap = needed - 1;
      }
    }
  }

  void place_memory() {
    std::vector<MemoryRequest> requests;
    requests.reserve(steps_.size());
    for (const Step& step : steps_) {
      requests.push_back(
          {step.launch.tensors, step.launch.reuses, step.launch.scratch_bytes, step.last_overlap});
    }
    zeroed_ = {memory_.emplace(graph_, requests).workspace_bytes()};
    for (const Step& step : steps_) {
      zeroed_.push_back(zeroed_.back() + aligned(step.launch.zeroed_bytes));
    }
    info_.workspace_bytes = zeroed_.back();
  }

  void find_stored() {
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      const Launch& launch = steps_[i].launch;
      for (const std::int32_t node : info_.groups[i].nodes) {
        for (const std::int32_t tensor : graph_.nodes[node].outputs) {
          const auto is_overwritten = [&](const Reuse& reuse) {
            return reuse.input == tensor && reuse.result >= 0 && memory_->shares(reuse);
          };
          if (std::ranges::count(launch.tensors, tensor) > 0 &&
              std::ranges::none_of(launch.reuses, is_overwritten)) {
            stored_.insert(tensor);
          }
        }
      }
    }
  }

  /// One fill for all of the run's launches.
  void zero_for(const bh_run& run) const {
    const std::uint64_t first = zeroed_[run.first_group];
    if (const std::uint64_t bytes = zeroed_[run.first_group + run.group_count] - first; bytes > 0) {
      cuda::check(
          cudaMemsetAsync(offset_by(run.workspace, first), 0, bytes, cuda::native(run.stream)),
          "cudaMemsetAsync");
    }
  }

  void bind_zeroed(const bh_run& run) {
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      if (const std::int32_t tensor = steps_[i].launch.zeroed_tensor; tensor >= 0) {
        buffers_[tensor] = offset_by(run.workspace, zeroed_[i]);
      }
    }
  }

  void bind(const Launch& launch, const bh_run& run) {
    for (const std::int32_t tensor : launch.tensors) {
      if (tensor >= 0) {
        buffers_[tensor] = graph_.tensors[tensor].role == BH_INTERNAL
                               ? memory_->tensor(tensor, run.workspace)
                               : run.buffers[tensor];
      }
    }
  }

  Graph graph_;
  std::vector<Step> steps_;
  Stream side_;
  std::vector<void*> buffers_; // By tensor; those of a launch are set just before it runs.
  cuda::Event fork_ = cuda::make_event(cudaEventDisableTiming);
  std::optional<MemoryPlan> memory_;
  std::vector<std::uint64_t> zeroed_; // Where each step's zeroed memory starts, then the end.
  std::set<std::int32_t> stored_;     // Results that are still there when their launch ends.
  PlanInfo info_;
};

} // namespace

std::unique_ptr<Plan> make_plan(Graph graph, const std::vector<Fusion>& fusions,
                                std::vector<Launch> launches, cudaStream_t side,
                                std::uint32_t flags) {
  return std::make_unique<StreamPlan>(std::move(graph), fusions, std::move(launches), side, flags);
}

} // namespace bh::planning
