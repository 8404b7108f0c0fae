#include "verify/update_probes.hpp"

namespace bh::host {
namespace {

/// Not the middle, where a line and a cosine meet.
std::uint64_t position_in_decay(const bh_schedule& schedule) {
  return schedule.warmup + (schedule.length - schedule.warmup) * 2 / 3;
}

} // namespace

std::set<std::uint64_t> telling_positions(const Recipe& recipe) {
  std::set<std::uint64_t> positions;
  for (const Recipe::Group& group : recipe.groups) {
    const bh_schedule& schedule = group.schedule;
    positions.insert(position_in_decay(schedule));
    if (schedule.warmup > 0) {
      positions.insert(schedule.warmup * 2 / 3);
    }
    if (schedule.length < schedule.period) {
      positions.insert(schedule.period - 1);
    }
  }
  return positions;
}

void move_in_schedule(const Recipe& recipe, std::optional<std::uint64_t> position,
                      bh_step_state& state) {
  if (recipe.plain) {
    return;
  }
  const std::uint64_t period = recipe.groups[0].schedule.period;
  std::uint64_t earliest = period;
  for (const Recipe::Group& group : recipe.groups) {
    earliest = std::min(earliest, position_in_decay(group.schedule));
  }
  state.skipped = position.value_or(earliest) + (period - 1) * state.updates;
}

} // namespace bh::host
