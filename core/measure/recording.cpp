#include "measure/recording.hpp"

#include "base/summary.hpp"

namespace bh::host {
namespace {

std::vector<Activity> trace_whole_steps(Trainer& trainer, const OpenProfiler& profiler,
                                        Recording& recording) {
  // A graph shows its kernels only if it was made while the profiler ran.
  trainer.forget_replays();
  trainer.step(trainer.full_step());
  std::uint64_t ignored = 0;
  profiler.collect(ignored);
  for (int step = 0; step < recording.steps; ++step) {
    trainer.step(trainer.full_step());
  }
  return profiler.collect(recording.lost);
}

void attribute(const std::vector<Activity>& activities, Recording& recording) {
  for (const Activity& activity : activities) {
    if (activity.range == 0 || activity.range > recording.parts.size()) {
      recording.unattributed.push_back(activity);
      continue;
    }
    RecordedPart& part = recording.parts[activity.range - 1];
    part.device_ms += activity.ms();
    part.activities.push_back(activity);
  }
}

} // namespace

Recording record_steps(Trainer& trainer, const OpenProfiler* profiler, int steps, Kinds kinds) {
  Recording recording{steps};
  if (profiler != nullptr) {
    try {
      profiler->start();
      recording.traced = true;
    } catch (const Error& error) {
      recording.why_not = error.what();
    }
  }
  // Tracing runs extra steps, so all ranks must trace or none.
  recording.traced = trainer.comm().all(recording.traced);
  if (recording.traced && kinds == Kinds::both) {
    recording.as_timed = trace_whole_steps(trainer, *profiler, recording);
  }

  const CompiledPlan& plan = trainer.executor().full_plan().plan;
  const auto name = [&](const Part& part) { return name_part(plan, part).title(); };
  PartLog log(trainer.executor().backend().device(), {true, !recording.traced, profiler, name});
  const auto run_steps = [&](int count) {
    log.clear();
    for (int step = 0; step < count; ++step) {
      trainer.enqueue_step(trainer.full_step(), &log);
    }
    log.end();
  };
  if (std::uint64_t ignored = 0; recording.traced) {
    run_steps(1); // The first launches that a profiler follows are slow.
    profiler->collect(ignored);
  }
  run_steps(steps);
  for (std::size_t i = 0; i < log.entries().size(); ++i) {
    recording.parts.push_back({log.entries()[i], recording.traced ? 0 : log.device_ms(i)});
  }
  if (recording.traced) {
    attribute(profiler->collect(recording.lost), recording);
  }
  return recording;
}

PartTimes fit_to_phases(Recording& recording, const PhaseTimes& phases, bool overlaps) {
  std::map<PartTimes::key_type, std::vector<double>> by_step;
  for (std::size_t i = 0; i < recording.parts.size(); ++i) {
    const Part& part = recording.parts[i].entry.part;
    auto& steps = by_step.try_emplace({part.phase, part.group}, recording.steps, 0.0).first->second;
    steps[i * recording.steps / recording.parts.size()] += recording.parts[i].device_ms;
  }
  PartTimes times;
  std::map<Phase, double> totals;
  for (const auto& [key, steps] : by_step) {
    totals[key.first] += times[key] = median(steps);
  }
  for (auto& [key, ms] : times) {
    const auto& [phase, group] = key;
    const double phase_ms = phases.at(static_cast<std::size_t>(phase));
    if (!group) {
      ms = phase_ms;
    } else if (!overlaps && ms > 0) {
      ms *= phase_ms / totals[phase];
    }
  }
  for (RecordedPart& part : recording.parts) {
    const PartTimes::key_type key{part.entry.part.phase, part.entry.part.group};
    if (const double ms = mean(by_step[key]); !overlaps && !recording.traced && ms > 0) {
      part.scale = times[key] / ms;
    }
  }
  return times;
}

} // namespace bh::host
