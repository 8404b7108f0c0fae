// A cell's entry in results.json. docs/results.md describes the fields.
#pragma once

#include "measure/conv_layers.hpp"
#include "measure/op_times.hpp"
#include "measure/profile.hpp"
#include "measure/speedup.hpp"
#include "scenario/resolve.hpp"
#include "step/training.hpp"

namespace bh::host {

enum class CellStatus : std::uint8_t { ok, unsupported, wrong, failed, out_of_memory };
constexpr auto enum_names(CellStatus) {
  return std::array{"ok", "unsupported", "wrong", "failed", "out_of_memory"};
}

/// What a cell is compared with: its group's baseline, or the cell that differs from it only in
/// having the first backend, the precision tf32, or the first run.
enum class Reference : std::uint8_t { baseline, backend, tf32, run };
constexpr auto enum_names(Reference) { return std::array{"baseline", "backend", "tf32", "run"}; }

constexpr auto enum_names(Phase) { return phase_names; }

struct DataUsed {
  std::string name;
  std::string path;
  std::string stands_in_for;
  BH_FIELDS(name, omit_empty(path), omit_empty(stands_in_for))
};

struct Warning {
  std::string kind; ///< Not an enum, since a later release may store kinds that this one lacks.
  std::string text;
  BH_FIELDS(kind, text)
};

struct NodeName {
  std::string layer;
  std::string op;
  BH_FIELDS(layer, op)

  auto operator<=>(const NodeName&) const = default;
};

struct LaunchGroup {
  std::vector<NodeName> nodes;
  std::string engine;
  bool tensor_cores = false;
  std::string backend;
  std::optional<double> ms;
  std::optional<std::int64_t> flops;
  std::optional<std::uint64_t> bytes;
  BH_FIELDS(non_empty(nodes), engine, tensor_cores, omit_empty(backend), ms, flops, bytes)
};

struct WorstError {
  double error = NAN;
  double tolerance = NAN;
  std::string place;
  BH_FIELDS(nullable(error), nullable(tolerance), place)
};

struct VerificationResult {
  std::string oracle;
  std::string oracle_device;
  std::optional<double> seconds;
  std::map<std::string, double> stage_seconds;
  std::optional<bool> inspected;
  std::optional<std::uint64_t> groups_checked;
  std::optional<double> error;
  std::optional<WorstError> group, loss, output, gradient, statistics, update;
  std::string inconclusive;
  std::optional<std::uint64_t> groups_checked_in_fp32; ///< Only release 0.1 wrote these two.
  std::optional<double> rounding_noise;
  BH_FIELDS(oracle, omit_empty(oracle_device), seconds, omit_empty(stage_seconds), inspected,
            groups_checked, nullable(error), nullable(group), nullable(loss), nullable(output),
            nullable(gradient), nullable(statistics), nullable(update), omit_empty(inconclusive),
            groups_checked_in_fp32, nullable(rounding_noise))
};

struct StepTimes {
  double median = 0, min = 0, max = 0;
  std::vector<double> samples;
  std::set<std::size_t> samples_with_skips;
  std::vector<std::size_t> samples_per_round;
  std::int64_t steps = 0;
  std::int64_t warmup_steps = 0;
  BH_FIELDS(positive(median), positive(min), positive(max), non_empty(positive(samples)),
            samples_with_skips, samples_per_round, non_negative(steps), non_negative(warmup_steps))
};

struct Latencies {
  double p50 = 0, p90 = 0, p95 = 0, p99 = 0, max = 0;
  std::vector<double> samples;
  BH_FIELDS(p50, p90, p95, p99, max, samples)
};

struct PhaseShare {
  double ms = 0;
  double share = 0;
  BH_FIELDS(nullable(ms), nullable(share))
};

struct Communication {
  std::uint64_t buckets = 0;
  std::uint64_t bytes = 0;
  double alone_ms = 0;
  BH_FIELDS(buckets, bytes, alone_ms)
};

struct RoundReading {
  double clock_mhz = 0;
  Names throttled;
  BH_FIELDS(clock_mhz, throttled)
};

struct Telemetry {
  std::vector<RoundReading> rounds;
  std::optional<double> clock_mhz, watts, joules_per_step;
  BH_FIELDS(omit_empty(rounds), clock_mhz, watts, joules_per_step)
};

struct Versus {
  std::string id;
  double speedup = NAN, low = NAN, high = NAN;
  Verdict verdict = Verdict::none;
  bool paired = false;
  std::string run;
  BH_FIELDS(id, nullable(speedup), nullable(low), nullable(high), verdict, paired, omit_empty(run))
};

struct SeedResult {
  std::int64_t seed = 0;
  double train_seconds = 0;
  std::optional<double> test_accuracy = {};
  std::vector<double> accuracy_by_epoch = {};
  std::optional<double> seconds_to_target = {};
  std::string weights = {}; ///< The saved file, relative to the results' folder.
  BH_FIELDS(non_negative(seed), train_seconds, test_accuracy, accuracy_by_epoch, seconds_to_target,
            omit_empty(weights))
};

struct EpochResult {
  double learning_rate = 0;
  std::int64_t steps = 0, test_batches = 0;
  double train_seconds = 0;
  double train_loss = 0;
  std::optional<double> train_accuracy;
  double test_loss = 0;
  std::optional<double> test_accuracy;
  double loss_scale = 0;
  std::uint64_t skipped_steps = 0;
  std::vector<CurvePoint> curve;
  BH_FIELDS(learning_rate, non_negative(steps), non_negative(test_batches), train_seconds,
            nullable(train_loss), train_accuracy, nullable(test_loss), test_accuracy,
            nullable(loss_scale), skipped_steps, curve)
};

struct CellResult {
  std::string id;
  CellStatus status = CellStatus::failed;
  std::string reason;
  std::string model, backend, amp, precision;
  std::int64_t batch = 0;
  std::string task, optimizer, grad_reset;
  DataUsed data;
  Value settings; ///< A map, in the form of a scenario.
  bool preferred_baseline = false;
  bool verified = false;
  std::vector<Warning> warnings;
  Properties checksums;
  std::map<std::string, PluginBuild> plugins;

  // The rest are filled in as far as the cell got.
  Properties device;
  std::optional<Properties> libraries;
  std::optional<bool> emulated, graph_replay, framework;
  std::optional<std::int64_t> flops_per_step;
  std::optional<std::uint64_t> least_bytes_per_step;
  std::string input_type; ///< Of the first input: image, values, tokens or mask.
  std::optional<double> setup_seconds, tuning_seconds, enqueue_ms;
  std::optional<double> input_wait_ms, input_wait_seconds; ///< Only if the data was streamed.
  std::vector<LaunchGroup> launch_groups;
  std::map<Phase, double> outside_plan_ms;
  std::optional<Ceilings> ceilings;
  std::optional<VerificationResult> verification;
  std::optional<StepTimes> step_ms;
  std::vector<double> cpu_wait;
  std::string lineup; ///< The id of its InterleavedGroup.
  std::optional<Telemetry> telemetry;
  std::string no_telemetry_because;
  std::optional<Latencies> latency_ms;
  std::map<Phase, PhaseShare> phases;
  std::optional<Communication> communication;
  std::optional<double> images_per_second, tokens_per_second, tflops;
  std::optional<std::uint64_t> peak_memory_bytes;
  std::optional<double> loss, loss_scale;
  std::vector<double> first_losses;
  std::optional<std::uint64_t> skipped_steps;
  std::optional<double> test_accuracy, test_accuracy_spread;
  std::optional<double> train_seconds, train_seconds_spread;
  std::optional<double> seconds_to_target, seconds_to_target_spread;
  std::vector<SeedResult> seeds;
  std::vector<EpochResult> epochs;
  std::optional<ConvLayers> conv_layers;
  std::optional<OpTimes> op;
  std::optional<Profile> profile;

  // These depend on the other cells of the document.
  std::string run;
  std::string baseline;
  std::optional<double> speedup;
  std::optional<std::map<Reference, Versus>> versus;

  BH_FIELDS(id, status, reason, model, backend, amp, precision, positive(batch), task, optimizer,
            grad_reset, data, settings, preferred_baseline, verified, warnings,
            omit_empty(checksums), omit_empty(plugins), omit_empty(device), libraries, emulated,
            graph_replay, framework, flops_per_step, least_bytes_per_step, omit_empty(input_type),
            setup_seconds, tuning_seconds, enqueue_ms, input_wait_ms, input_wait_seconds,
            omit_empty(launch_groups), omit_empty(outside_plan_ms), ceilings, verification, step_ms,
            omit_empty(fraction(cpu_wait)), omit_empty(lineup), telemetry,
            omit_empty(no_telemetry_because), latency_ms, omit_empty(phases), communication,
            positive(images_per_second), positive(tokens_per_second), nullable(tflops),
            peak_memory_bytes, nullable(loss), nullable(loss_scale),
            omit_empty(nullable(first_losses)), skipped_steps, test_accuracy, test_accuracy_spread,
            train_seconds, train_seconds_spread, seconds_to_target, seconds_to_target_spread,
            omit_empty(seeds), omit_empty(epochs), conv_layers, op, profile, omit_empty(run),
            omit_empty(baseline), nullable(speedup), versus)

  void validate(const JsonReader& in) const;

  bool ok() const { return status == CellStatus::ok; }
  bool is_emulated() const { return emulated.value_or(false); }
  bool is_synthetic() const { return data.name == "synthetic"; }
  bool on_cpu() const { return device.contains("threads"); }
  std::string device_name() const { return device.contains("name") ? device.at("name") : ""; }
  double median_ms() const { return step_ms ? step_ms->median : NAN; }
  std::optional<Versus> against(Reference kind) const {
    return versus && versus->contains(kind) ? std::optional(versus->at(kind)) : std::nullopt;
  }
};

using Cells = std::vector<const CellResult*>;

} // namespace bh::host
