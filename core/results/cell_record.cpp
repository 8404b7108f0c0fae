#include "results/cell_record.hpp"

#include "base/summary.hpp"
#include "measure/floor.hpp"

#include <numeric>

namespace bh::host {

CellResult describe_cell(const Cell& cell) {
  const Settings& settings = cell.settings;
  const bool synthetic = cell.data_path.empty();
  CellResult result;
  result.id = cell.id;
  result.model = (settings.model.is_given() ? settings.model : settings.op).label;
  result.backend = settings.backend.label;
  result.amp = settings.amp;
  result.precision = settings.precision;
  result.batch = settings.batch;
  result.task = settings.task;
  result.optimizer = settings.task == "train" ? settings.optimizer.label : "none";
  result.grad_reset =
      settings.has_backward() && !settings.op.is_given() ? settings.grad_reset.label : "none";
  result.data = {synthetic ? "synthetic" : settings.data.name, cell.data_path,
                 synthetic && settings.data.name != "synthetic" ? settings.data.name : ""};
  result.settings = stored_form(settings);
  result.preferred_baseline = cell.preferred_baseline;
  result.checksums = cell.checksums;
  result.plugins = cell.builds;
  return result;
}

void record_step(CellResult& result, const StepRunner& runner, std::uint32_t flags) {
  result.emulated = (flags & BH_PLAN_EMULATED) != 0;
  result.graph_replay = (flags & BH_PLAN_REPLAYABLE) != 0;
  result.flops_per_step = 2 * count_macs(runner.network().graph) *
                          runner.workload().accumulate_steps * runner.comm().size();
  result.least_bytes_per_step = least_bytes(runner.network().graph) *
                                runner.workload().accumulate_steps * runner.comm().size();
  constexpr std::array types{"image", "values", "tokens", "mask"};
  result.input_type = types.at(static_cast<std::size_t>(runner.network().inputs.at(0).type));
}

void record_verification(CellResult& result, const Verification& verification) {
  const auto worst = [](const Finding& found) {
    return found.place.empty()
               ? std::nullopt
               : std::optional(WorstError{found.error, found.tolerance, found.place});
  };
  const Findings& findings = verification.findings;
  VerificationResult& stored = result.verification.emplace();
  stored.oracle = "the fp64 reference";
  stored.oracle_device = verification.oracle_device;
  stored.stage_seconds = verification.stage_seconds;
  for (const auto& [stage, seconds] : verification.stage_seconds) {
    stored.seconds = stored.seconds.value_or(0) + seconds;
  }
  stored.inspected = findings.inspected;
  stored.groups_checked = findings.groups_checked;
  stored.error = findings.error;
  stored.group = worst(findings.group);
  stored.loss = worst(findings.loss);
  stored.output = worst(findings.output);
  stored.gradient = worst(findings.gradient);
  stored.statistics = worst(findings.statistics);
  stored.update = worst(findings.update);
  stored.inconclusive = findings.inconclusive;
  result.verified = verification.verified();
}

void record_groups(CellResult& result, const CompiledPlan& plan) {
  for (const Group& group : plan.info().groups) {
    LaunchGroup& stored = result.launch_groups.emplace_back();
    for (const std::int32_t index : group.nodes) {
      stored.nodes.push_back({plan.graph().nodes[index].layer, plan.graph().nodes[index].op});
    }
    stored.engine = group.engine;
    stored.tensor_cores = (group.flags & BH_GROUP_TENSOR_CORES) != 0;
    stored.backend = plan.owners().empty() ? "" : plan.owners().at(result.launch_groups.size() - 1);
  }
}

void record_timing(CellResult& result, const Settings& settings, const Timing& timing) {
  const Samples& samples = timing.samples;
  const double ms = samples.median();
  const auto [least, most] = std::ranges::minmax(samples.ms);
  result.step_ms = {ms,
                    least,
                    most,
                    samples.ms,
                    samples.skipping,
                    samples.per_round,
                    timing.steps,
                    timing.warmup_steps};
  result.enqueue_ms = median(timing.enqueue_ms);
  result.images_per_second =
      static_cast<double>(settings.batch * settings.accumulate_steps * settings.ranks) / ms * 1e3;
  if (result.input_type == "tokens") {
    const std::vector<std::int64_t>& sizes = settings.input.value();
    result.tokens_per_second =
        std::accumulate(sizes.begin(), sizes.end(), *result.images_per_second, std::multiplies());
  }
  result.tflops = static_cast<double>(result.flops_per_step.value()) / ms / 1e9;
  if (settings.has_backward()) {
    result.loss = timing.loss;
    result.loss_scale = timing.state.loss_scale;
  }
  if (settings.task == "train") {
    result.skipped_steps = timing.state.skipped;
    result.first_losses = timing.first_losses;
  }
}

void record_readings(CellResult& result, const std::vector<bh_reading>& readings) {
  std::vector<double> clocks;
  Telemetry& telemetry = result.telemetry.emplace();
  for (const bh_reading& reading : readings) {
    RoundReading& round = telemetry.rounds.emplace_back(RoundReading{reading.clock_mhz, {}});
    for (const auto& [bit, name] : {std::pair{BH_THROTTLED_BY_POWER, "power"},
                                    {BH_THROTTLED_BY_HEAT, "heat"},
                                    {BH_THROTTLED_BY_HARDWARE, "hardware"}}) {
      if ((reading.throttled & bit) != 0) {
        round.throttled.emplace_back(name);
      }
    }
    if (reading.clock_mhz > 0) {
      clocks.push_back(reading.clock_mhz);
    }
  }
  if (!clocks.empty()) {
    telemetry.clock_mhz = median(clocks);
  }
}

void record_latencies(CellResult& result, const std::vector<double>& latencies) {
  const auto at = [&](double percent) { return percentile(latencies, percent); };
  result.latency_ms = {at(50), at(90), at(95), at(99), std::ranges::max(latencies), latencies};
}

void record_phases(CellResult& result, const PhaseTimes& times) {
  const double total = std::accumulate(times.begin(), times.end(), 0.0);
  for (std::size_t i = 0; i < times.size(); ++i) {
    const double share = times.at(i) / total;
    result.phases[static_cast<Phase>(i)] = {share * result.median_ms(), share};
  }
}

void record_all_reduce(CellResult& result, const GradientReducer& reducer, double alone_ms) {
  result.communication = {reducer.bucket_count(), reducer.bytes(), alone_ms};
  for (const auto& [name, version] : reducer.describe()) {
    result.libraries.value()[name] = version;
  }
}

void record_parts(CellResult& result, Recording& recording, const CompiledPlan& plan,
                  std::int64_t calls, bool overlaps) {
  PhaseTimes phases{};
  for (const auto& [phase, time] : result.phases) {
    phases.at(static_cast<std::size_t>(phase)) = time.ms;
  }
  for (const auto& [key, ms] : fit_to_phases(recording, phases, overlaps)) {
    const auto& [phase, group] = key;
    if (group) {
      const PartWork work = describe_part(plan, {phase, group});
      LaunchGroup& stored = result.launch_groups.at(*group);
      stored.ms = ms;
      stored.flops = calls * work.flops;
      stored.bytes = calls * work.bytes;
      result.ceilings.value().raise_to(static_cast<double>(*stored.flops), ms);
    } else {
      result.outside_plan_ms[phase] = ms;
    }
  }
}

void record_epoch(CellResult& result, std::int64_t seed, const Epoch& epoch) {
  const double target =
      json_number(entry_of(result.settings, "target_accuracy")).value_or(HUGE_VAL);
  if (result.seeds.empty() || result.seeds.back().seed != seed) {
    result.seeds.push_back({seed});
  }
  SeedResult& own = result.seeds.back();
  own.train_seconds += epoch.train_seconds;
  if (epoch.test.accuracy) {
    own.test_accuracy = own.accuracy_by_epoch.emplace_back(*epoch.test.accuracy);
  }
  if (epoch.test.accuracy >= target && !own.seconds_to_target) {
    own.seconds_to_target = own.train_seconds;
  }
  if (result.seeds.size() == 1) {
    result.epochs.push_back({epoch.learning_rate, epoch.steps, epoch.test_batches,
                             epoch.train_seconds, epoch.train.loss, epoch.train.accuracy,
                             epoch.test.loss, epoch.test.accuracy, epoch.loss_scale,
                             epoch.skipped_steps, epoch.curve});
    result.loss = epoch.train.loss;
    result.loss_scale = epoch.loss_scale;
    result.skipped_steps = epoch.skipped_steps;
  }
  // A mean over only the seeds that have a figure would be biased, so all must have it.
  const auto summarise = [&](auto figure, std::optional<double>& average,
                             std::optional<double>& spread) {
    std::vector<double> values;
    for (const SeedResult& one : result.seeds) {
      if (const std::optional<double> value = one.*figure) {
        values.push_back(*value);
      }
    }
    const bool all = values.size() == result.seeds.size();
    average = all ? std::optional(mean(values)) : std::nullopt;
    spread = all && values.size() > 1 ? std::optional(standard_deviation(values)) : std::nullopt;
  };
  summarise(&SeedResult::test_accuracy, result.test_accuracy, result.test_accuracy_spread);
  summarise(&SeedResult::train_seconds, result.train_seconds, result.train_seconds_spread);
  summarise(&SeedResult::seconds_to_target, result.seconds_to_target,
            result.seconds_to_target_spread);
}

} // namespace bh::host
