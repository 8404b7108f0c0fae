#include "common/planning/plan.hpp"

#include <deque>

namespace bh::planning {
namespace {

/// How many launches the side stream may fall behind. Each one pins its inputs in memory.
constexpr std::size_t side_lag = 3;

void record(const cuda::Event& event, const Lane& lane) {
  cuda::check(cudaEventRecord(event.get(), lane.stream), "cudaEventRecord");
}

void wait(const Lane& lane, const cuda::Event& event) {
  cuda::check(cudaStreamWaitEvent(lane.stream, event.get()), "cudaStreamWaitEvent");
}

} // namespace

StreamPlan::StreamPlan(Graph graph, const std::vector<Fusion>& fusions,
                       std::vector<Launch> launches, cudaStream_t side, std::uint32_t flags)
    : graph_(std::move(graph)), side_{side, true}, buffers_(graph_.tensors.size()) {
  info_.flags = flags;
  for (std::size_t i = 0; i < launches.size(); ++i) {
    info_.groups.push_back({fusions[i].nodes(), launches[i].engine, launches[i].group_flags});
    steps_.push_back({std::move(launches[i]), nullptr, i});
  }
  assign_streams();
  place_memory();
}

void StreamPlan::assign_streams() {
  std::vector<std::size_t> aside;
  for (std::size_t i = 0; side_.stream != nullptr && i < steps_.size(); ++i) {
    if (steps_[i].launch.may_overlap) {
      aside.push_back(i);
    }
  }
  for (std::size_t i = 0; i < aside.size(); ++i) {
    Step& step = steps_[aside[i]];
    step.done = cuda::make_event(cudaEventDisableTiming);
    step.retired = (i + side_lag < aside.size() ? aside[i + side_lag] : steps_.size()) - 1;
  }
}

void StreamPlan::place_memory() {
  std::vector<Lifetime> buffers(graph_.tensors.size());
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    for (const std::int32_t tensor : steps_[i].launch.tensors) {
      if (tensor >= 0 && graph_.tensors[tensor].role == BH_INTERNAL) {
        buffers[tensor].bytes = graph_.tensors[tensor].bytes();
        buffers[tensor].use_at(i);
        buffers[tensor].use_at(steps_[i].retired);
      }
    }
    buffers.push_back({steps_[i].launch.scratch_bytes, i, steps_[i].retired});
  }
  placement_ = place_buffers(buffers);
  zeroed_ = {placement_.bytes};
  for (const Step& step : steps_) {
    zeroed_.push_back(zeroed_.back() + round_up(static_cast<std::int64_t>(step.launch.zeroed_bytes),
                                                buffer_alignment));
  }
  info_.workspace_bytes = zeroed_.back();
}

/// One fill for all of the run's launches.
void StreamPlan::zero_for(const bh_run& run) const {
  const std::uint64_t first = zeroed_[run.first_group];
  if (const std::uint64_t bytes = zeroed_[run.first_group + run.group_count] - first; bytes > 0) {
    cuda::check(
        cudaMemsetAsync(offset_by(run.workspace, first), 0, bytes, cuda::native(run.stream)),
        "cudaMemsetAsync");
  }
}

void StreamPlan::bind(const Launch& launch, const bh_run& run) {
  for (const std::int32_t tensor : launch.tensors) {
    if (tensor >= 0) {
      buffers_[tensor] = graph_.tensors[tensor].role == BH_INTERNAL
                             ? offset_by(run.workspace, placement_.offsets[tensor])
                             : run.buffers[tensor];
    }
  }
}

void StreamPlan::run(const bh_run& run) {
  const Lane main{cuda::native(run.stream)};
  zero_for(run);
  std::uint32_t* overflow =
      (info_.flags & BH_PLAN_SETS_OVERFLOW) != 0 ? &run.state->overflow : nullptr;

  std::deque<const Step*> running; // On the side stream, oldest first.
  for (std::size_t i = run.first_group; i < run.first_group + run.group_count; ++i) {
    for (; !running.empty() && running.front()->retired < i; running.pop_front()) {
      wait(main, running.front()->done);
    }
    const Step& step = steps_[i];
    const Lane& lane = step.done ? side_ : main;
    if (step.done) {
      record(fork_, main);
      wait(lane, fork_);
    }
    void* scratch = offset_by(run.workspace, placement_.offsets[buffers_.size() + i]);
    bind(step.launch, run);
    step.launch.run({graph_, buffers_, lane, scratch, offset_by(run.workspace, zeroed_[i]),
                     run.write_mode == BH_ADD, overflow, run.state});
    for (const std::int32_t node : info_.groups[i].nodes) {
      signal_gradients(graph_, graph_.nodes[node], run, reinterpret_cast<bh_stream>(lane.stream));
    }
    if (step.done) {
      record(step.done, lane);
      running.push_back(&step);
    }
  }
  if (!running.empty()) {
    wait(main, running.back()->done);
  }
}

} // namespace bh::planning
