// How the learning rate changes during training. docs/training.md describes the setting.
#pragma once

#include "base/value.hpp"

#include <bench_host/abi.h>

#include <optional>

namespace bh::host {

struct Duration {
  enum class Unit : std::uint8_t { steps, epochs, percent };

  double amount = 0;
  Unit unit = Unit::steps;
};

struct Schedule {
  std::string name = "constant";
  bool by_epoch = false;
  Duration warmup = {};
  std::optional<Duration> length = {}; ///< By default, the whole run.
  double start = 0;
  double end = 0;

  /// Whether it is `constant` or `cosine` without options, which the host sets between epochs.
  bool is_plain() const;
};

Schedule read_schedule(const Value& value);
/// What read_schedule takes back.
Value schedule_value(const Schedule& schedule);

/// With its durations counted in steps. A cell without epochs counts as having one.
bh_schedule in_steps(const Schedule& schedule, std::int64_t steps_per_epoch, std::int64_t epochs);
/// Stated apart from the devices' own, which are held to it.
double factor_at(const bh_schedule& schedule, std::uint64_t step);

} // namespace bh::host
