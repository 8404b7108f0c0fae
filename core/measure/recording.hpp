// The raw material of a profile. It comes from two kinds of step, since launch groups that overlap
// or replay as one graph cannot be told apart.
#pragma once

#include "measure/part_log.hpp"
#include "measure/part_work.hpp"
#include "measure/phases.hpp"

namespace bh::host {

struct RecordedPart {
  PartLog::Entry entry;
  double device_ms = 0;
  std::vector<Activity> activities = {};
  double scale = 1; ///< Turns its times into those of the timed step.
};

struct Recording {
  int steps = 1;            ///< Of each kind.
  bool traced = false;      ///< A profiler saw the device's activities.
  std::string why_not = {}; ///< If there was one, and it did not.
  std::uint64_t lost = 0;
  std::vector<Activity> as_timed = {};     ///< From steps that run just as the timed ones did.
  std::vector<RecordedPart> parts = {};    ///< From steps that run group by group.
  std::vector<Activity> unattributed = {}; ///< What those steps did outside every part.
};

enum class Kinds : std::uint8_t { both, parts_only };

/// Without a `profiler`, or if it cannot start, device events time the parts.
Recording record_steps(Trainer& trainer, const OpenProfiler* profiler, int steps,
                       Kinds kinds = Kinds::both);

/// Milliseconds per step, by phase and launch group.
using PartTimes = std::map<std::pair<Phase, std::optional<std::size_t>>, double>;

/// Work outside the plan gets its phase's time. Unless the device `overlaps` work, launch groups
/// can differ from their phase only by noise, and are scaled to add up to it; without a profiler,
/// so are the recording's parts.
PartTimes fit_to_phases(Recording& recording, const PhaseTimes& phases, bool overlaps);

} // namespace bh::host
