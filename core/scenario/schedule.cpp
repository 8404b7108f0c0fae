#include "scenario/schedule.hpp"

#include "base/json_fields.hpp"

#include <boost/algorithm/string/trim.hpp>
#include <fmt/format.h>

#include <numbers>

namespace bh::host {
namespace {

/// "500", "500 steps", "2.5 epochs" or "10%".
Duration read_duration(const Value& value) {
  const std::string text = lower_case(value.as_text());
  const std::size_t digits = text.find_last_of("0123456789") + 1;
  const std::string unit = boost::trim_copy(text.substr(digits));
  Value number = value;
  number.text = text.substr(0, digits);
  if (digits > 0 && (unit.empty() || unit == "step" || unit == "steps")) {
    const double steps = number.as_real(0, 1e12);
    if (steps == std::floor(steps)) {
      return {steps};
    }
  } else if (digits > 0 && (unit == "epoch" || unit == "epochs")) {
    return {number.as_real(0, 1e6), Duration::Unit::epochs};
  } else if (digits > 0 && unit == "%") {
    return {number.as_real(0, 100), Duration::Unit::percent};
  }
  value.fail(fmt::format("\"{}\" is not a duration. Give whole steps (500), epochs (2.5 epochs) "
                         "or a share of the run (10%).",
                         value.text));
}

Value duration_value(const Duration& duration, const std::string& key) {
  if (duration.unit == Duration::Unit::steps) {
    return to_value(static_cast<std::int64_t>(duration.amount), key);
  }
  const char* unit = duration.unit == Duration::Unit::epochs ? " epochs" : "%";
  return to_value(fmt::format("{}{}", duration.amount, unit), key);
}

void read_schedule_option(Schedule& schedule, const Value& entry) {
  if (entry.key == "warmup") {
    schedule.warmup = read_duration(entry);
  } else if (entry.key == "start") {
    schedule.start = entry.as_real(0, 1);
  } else if (schedule.name == "constant") {
    entry.fail("a constant schedule takes only warmup and start. Name linear or cosine.");
  } else if (entry.key == "by") {
    schedule.by_epoch = entry.as_choice({"step", "epoch"}) == "epoch";
  } else if (entry.key == "end") {
    schedule.end = entry.as_real(0, 1);
  } else if (const Duration length = read_duration(entry); length.amount > 0) {
    schedule.length = length;
  } else {
    entry.fail("the length must be above 0.");
  }
}

} // namespace

bool Schedule::is_plain() const {
  return warmup.amount == 0 &&
         (name == "constant" || (name == "cosine" && by_epoch && !length && end == 0));
}

Schedule read_schedule(const Value& value) {
  Value options;
  const Value* name = &value;
  if (value.is_map()) {
    value.allow_keys({"name", "by", "warmup", "start", "length", "end"});
    name = value.find("name");
    options = value;
    options.erase("name");
  }
  Schedule schedule;
  if (name != nullptr) {
    schedule.name = name->as_choice({"constant", "linear", "cosine"});
  }
  schedule.by_epoch = schedule.name == "cosine" && options.items.empty();
  for (const Value& entry : options.items) {
    read_schedule_option(schedule, entry);
  }
  return schedule;
}

Value schedule_value(const Schedule& schedule) {
  Value map;
  map.set(to_value(schedule.name, "name"));
  if (schedule.name == "cosine" || schedule.by_epoch) {
    map.set(to_value<std::string>(schedule.by_epoch ? "epoch" : "step", "by"));
  }
  if (schedule.warmup.amount > 0) {
    map.set(duration_value(schedule.warmup, "warmup"));
    map.set(to_value(schedule.start, "start"));
  }
  if (schedule.length) {
    map.set(duration_value(*schedule.length, "length"));
  }
  if (schedule.end != 0) {
    map.set(to_value(schedule.end, "end"));
  }
  return schedule.is_plain() || map.items.size() == 1 ? to_value(schedule.name) : map;
}

bh_schedule in_steps(const Schedule& schedule, std::int64_t steps_per_epoch, std::int64_t epochs) {
  const auto run = static_cast<std::uint64_t>(steps_per_epoch * std::max<std::int64_t>(epochs, 1));
  const auto steps = [&](const Duration& duration) -> std::uint64_t {
    const std::array units{1.0, static_cast<double>(steps_per_epoch),
                           static_cast<double>(run) / 100};
    return std::llround(duration.amount * units.at(static_cast<std::size_t>(duration.unit)));
  };
  const std::uint64_t warmup = steps(schedule.warmup);
  const std::uint64_t length =
      std::max(schedule.length ? steps(*schedule.length) : run, warmup + 1);
  return {.decay = schedule.name == "linear"   ? BH_DECAY_LINEAR
                   : schedule.name == "cosine" ? BH_DECAY_COSINE
                                               : BH_DECAY_NONE,
          .warmup = warmup,
          .length = length,
          .stride = static_cast<std::uint64_t>(schedule.by_epoch ? steps_per_epoch : 1),
          .period = std::max(run, length),
          .start = schedule.start,
          .end = schedule.end,
          .gain = 1};
}

double factor_at(const bh_schedule& schedule, std::uint64_t step) {
  step %= schedule.period;
  const auto warmup = static_cast<double>(schedule.warmup);
  if (step < schedule.warmup) {
    return schedule.gain * std::lerp(schedule.start, 1.0, static_cast<double>(step) / warmup);
  }
  const double done = std::clamp((static_cast<double>(step - step % schedule.stride) - warmup) /
                                     (static_cast<double>(schedule.length) - warmup),
                                 0.0, 1.0);
  const double fallen = schedule.decay == BH_DECAY_COSINE
                            ? std::pow(std::sin(std::numbers::pi / 2 * done), 2)
                        : schedule.decay == BH_DECAY_LINEAR ? done
                                                            : 0;
  return schedule.gain * std::lerp(1.0, schedule.end, fallen);
}

} // namespace bh::host
