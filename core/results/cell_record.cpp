#include "results/cell_record.hpp"

#include "profile/tables.hpp"
#include "results/json.hpp"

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
  return {{"id", cell.id},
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
          {"verified", false},
          {"warnings", Json::array()}};
}

Json to_json(const Finding& finding) {
  if (finding.place.empty()) {
    return nullptr;
  }
  return {{"error", finding.error}, {"tolerance", finding.tolerance}, {"place", finding.place}};
}

void record_plan(Json& record, const Trainer& trainer) {
  const CompiledPlan& plan = trainer.executor().full_plan().plan;
  record["emulated"] = (plan.info().flags & BH_PLAN_EMULATED) != 0;
  record["graph_replay"] = trainer.replays();
  record["flops_per_step"] = 2 * count_macs(plan.graph()) * std::ssize(trainer.full_step());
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
  }
}

void record_timing(Json& record, const Trainer& trainer, const Timing& timing) {
  const double ms = timing.median();
  const auto images = static_cast<double>(trainer.full_step()[0] * std::ssize(trainer.full_step()));
  record["step_ms"] = {{"median", ms},
                       {"min", std::ranges::min(timing.samples)},
                       {"max", std::ranges::max(timing.samples)},
                       {"samples", timing.samples},
                       {"samples_with_skips", timing.skipping_samples},
                       {"steps_per_sample", timing.steps_per_sample},
                       {"steps", timing.steps},
                       {"warmup_steps", timing.warmup_steps}};
  record["images_per_second"] = images / ms * 1e3;
  record["tflops"] = record["flops_per_step"].get<double>() / ms / 1e9;
  record["peak_memory_bytes"] = timing.peak_bytes;
  if (timing.loss) {
    record["loss"] = *timing.loss;
    record["loss_scale"] = timing.state.loss_scale;
  }
  if (trainer.updates()) {
    record["skipped_steps"] = timing.state.skipped;
  }
  if (timing.every_sample_skips()) {
    record["warnings"].push_back("every sample holds a skipped update, so it gets no speed-up");
  }
  if (!timing.finite) {
    record["warnings"].push_back(
        trainer.updates() ? "the loss stopped being finite while it was timed, so it gets no "
                            "speed-up. Try a lower learning rate"
                          : "its result was not finite while it was timed, so it gets no speed-up");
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
  for (std::size_t i = 0; i < times.size(); ++i) {
    record["phases"][phase_names.at(i)] = {{"ms", times.at(i)}, {"share", times.at(i) / total}};
  }
}

void record_conv_layers(Json& record, const std::vector<ConvLayer>& layers,
                        const Ceilings& ceilings) {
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

void record_epoch(Json& record, const Epoch& epoch) {
  record["epochs"].push_back({{"learning_rate", epoch.learning_rate},
                              {"steps", epoch.steps},
                              {"test_batches", epoch.test_batches},
                              {"train_seconds", epoch.train_seconds},
                              {"train_loss", epoch.train.loss},
                              {"train_accuracy", epoch.train.accuracy},
                              {"test_loss", epoch.test.loss},
                              {"test_accuracy", epoch.test.accuracy},
                              {"loss_scale", epoch.loss_scale},
                              {"skipped_steps", epoch.skipped_steps}});
  record["loss"] = epoch.train.loss;
  record["test_accuracy"] = epoch.test.accuracy;
  record["loss_scale"] = epoch.loss_scale;
  record["skipped_steps"] = epoch.skipped_steps;
}

} // namespace bh::host
