#include "results/cell_record.hpp"

#include "base/json.hpp"
#include "base/summary.hpp"
#include "measure/tables.hpp"

#include <numeric>

namespace bh::host {

Json describe_cell(const Cell& cell) {
  const Settings& settings = cell.settings;
  Json data{{"name", cell.data_path.empty() ? "synthetic" : settings.data.name}};
  if (!cell.data_path.empty()) {
    data["path"] = cell.data_path;
  } else if (settings.data.name != "synthetic") {
    data["stands_in_for"] = settings.data.name;
  }
  Json record{{"id", cell.id},
              {"status", "failed"},
              {"reason", ""},
              {"model", settings.model.label},
              {"backend", settings.backend.label},
              {"amp", settings.amp},
              {"precision", settings.precision},
              {"batch", settings.batch},
              {"task", settings.task},
              {"optimizer", settings.task == "train" ? settings.optimizer.label : "none"},
              {"grad_reset", settings.has_backward() ? settings.grad_reset.label : "none"},
              {"data", data},
              {"settings", to_json(settings)},
              {"preferred_baseline", cell.preferred_baseline},
              {"verified", false},
              {"warnings", Json::array()}};
  for (const auto& [input, checksum] : cell.checksums) {
    record["checksums"][input] = checksum;
  }
  for (const auto& [role, build] : cell.builds) {
    record["plugins"][role] = {
        {"name", build.name}, {"version", build.version}, {"checksum", build.checksum}};
  }
  return record;
}

void record_step(Json& record, const StepRunner& runner, std::uint32_t flags) {
  record["emulated"] = (flags & BH_PLAN_EMULATED) != 0;
  record["graph_replay"] = (flags & BH_PLAN_REPLAYABLE) != 0;
  record["flops_per_step"] = 2 * count_macs(runner.network().graph) *
                             runner.workload().accumulate_steps * runner.comm().size();
}

void record_verification(Json& record, const Verification& verification) {
  const auto json_of = [](const Finding& finding) -> Json {
    if (finding.place.empty()) {
      return nullptr;
    }
    return {{"error", finding.error}, {"tolerance", finding.tolerance}, {"place", finding.place}};
  };
  double total = 0;
  for (const auto& stage : verification.stage_seconds) {
    total += stage.second;
  }
  const Findings& findings = verification.findings;
  Json& made = record["verification"] = {{"oracle", "the fp64 reference"},
                                         {"oracle_device", verification.oracle_device},
                                         {"seconds", total},
                                         {"stage_seconds", verification.stage_seconds},
                                         {"inspected", findings.inspected},
                                         {"groups_checked", findings.groups_checked},
                                         {"error", findings.error},
                                         {"group", json_of(findings.group)},
                                         {"loss", json_of(findings.loss)},
                                         {"output", json_of(findings.output)},
                                         {"gradient", json_of(findings.gradient)},
                                         {"statistics", json_of(findings.statistics)},
                                         {"update", json_of(findings.update)}};
  if (!findings.inconclusive.empty()) {
    made["inconclusive"] = findings.inconclusive;
  }
  record["verified"] = verification.verified();
}

void record_groups(Json& record, const CompiledPlan& plan) {
  for (const Group& group : plan.info().groups) {
    Json nodes;
    for (const std::int32_t index : group.nodes) {
      const Node& node = plan.graph().nodes[index];
      nodes.push_back({{"layer", node.layer}, {"op", node.op}});
    }
    record["launch_groups"].push_back(
        {{"nodes", nodes},
         {"engine", group.engine},
         {"tensor_cores", (group.flags & BH_GROUP_TENSOR_CORES) != 0}});
    if (!plan.owners().empty()) {
      record["launch_groups"].back()["backend"] =
          plan.owners().at(record["launch_groups"].size() - 1);
    }
  }
}

void record_timing(Json& record, const Settings& settings, const Timing& timing) {
  const Samples& samples = timing.samples;
  const double ms = samples.median();
  record["step_ms"] = {{"median", ms},
                       {"min", std::ranges::min(samples.ms)},
                       {"max", std::ranges::max(samples.ms)},
                       {"samples", samples.ms},
                       {"samples_with_skips", samples.skipping},
                       {"samples_per_round", samples.per_round},
                       {"steps", timing.steps},
                       {"warmup_steps", timing.warmup_steps}};
  record["enqueue_ms"] = median(timing.enqueue_ms);
  record["images_per_second"] =
      static_cast<double>(settings.batch * settings.accumulate_steps * settings.ranks) / ms * 1e3;
  record["tflops"] = record["flops_per_step"].get<double>() / ms / 1e9;
  if (settings.has_backward()) {
    record["loss"] = timing.loss;
    record["loss_scale"] = timing.state.loss_scale;
  }
  if (settings.task == "train") {
    record["skipped_steps"] = timing.state.skipped;
  }
}

void record_readings(Json& record, const std::vector<bh_reading>& readings) {
  std::vector<double> clocks;
  for (const bh_reading& reading : readings) {
    Json reasons = Json::array();
    for (const auto& [bit, name] : {std::pair{BH_THROTTLED_BY_POWER, "power"},
                                    {BH_THROTTLED_BY_HEAT, "heat"},
                                    {BH_THROTTLED_BY_HARDWARE, "hardware"}}) {
      if ((reading.throttled & bit) != 0) {
        reasons.push_back(name);
      }
    }
    record["telemetry"]["rounds"].push_back(
        {{"clock_mhz", reading.clock_mhz}, {"throttled", reasons}});
    if (reading.clock_mhz > 0) {
      clocks.push_back(reading.clock_mhz);
    }
  }
  if (!clocks.empty()) {
    record["telemetry"]["clock_mhz"] = median(clocks);
  }
}

void record_latencies(Json& record, const std::vector<double>& latencies) {
  Json& latency = record["latency_ms"];
  for (const int percent : {50, 90, 95, 99}) {
    latency["p" + std::to_string(percent)] = percentile(latencies, percent);
  }
  latency["max"] = std::ranges::max(latencies);
  latency["samples"] = latencies;
}

void record_phases(Json& record, const PhaseTimes& times) {
  const double total = std::accumulate(times.begin(), times.end(), 0.0);
  const double step_ms = record["step_ms"]["median"];
  for (std::size_t i = 0; i < times.size(); ++i) {
    const double share = times.at(i) / total;
    record["phases"][phase_names.at(i)] = {{"ms", share * step_ms}, {"share", share}};
  }
}

void record_all_reduce(Json& record, const GradientReducer& reducer, double alone_ms) {
  record["communication"] = {
      {"buckets", reducer.bucket_count()}, {"bytes", reducer.bytes()}, {"alone_ms", alone_ms}};
  record["libraries"].update(reducer.describe());
}

void record_parts(Json& record, Recording& recording, const CompiledPlan& plan, bool overlaps) {
  PhaseTimes phases{};
  for (std::size_t i = 0; i < phases.size(); ++i) {
    phases.at(i) = record["phases"][phase_names.at(i)]["ms"];
  }
  const auto calls = record["settings"]["accumulate_steps"].get<std::int64_t>();
  Ceilings ceilings = ceilings_from(record["ceilings"]);
  for (const auto& [key, ms] : fit_to_phases(recording, phases, overlaps)) {
    const auto& [phase, group] = key;
    if (group) {
      const PartWork work = describe_part(plan, {phase, group});
      record["launch_groups"][*group].update(
          {{"ms", ms}, {"flops", calls * work.flops}, {"bytes", calls * work.bytes}});
      ceilings.raise_to(static_cast<double>(calls * work.flops), ms);
    } else {
      record["outside_plan_ms"][name_of(phase)] = ms;
    }
  }
  record["ceilings"] = to_json(ceilings);
}

void record_conv_layers(Json& record, const std::vector<ConvLayer>& layers, Ceilings ceilings) {
  for (const ConvLayer& layer : layers) {
    ceilings.raise_to(static_cast<double>(layer.flops), layer.ms);
  }
  Json rows = Json::array();
  for (const ConvLayer& layer : layers) {
    rows.push_back({{"layer", layer.layer},
                    {"shape", layer.shape},
                    {"pass", layer.pass},
                    {"count", layer.count},
                    {"engine", layer.engine},
                    {"flops", layer.flops},
                    {"bytes", layer.bytes},
                    {"ms", layer.ms},
                    {"floor_ms", layer.floor_ms(ceilings)}});
  }
  record["conv_layers"] = {{"ceilings", to_json(ceilings)}, {"rows", rows}};
}

} // namespace bh::host
