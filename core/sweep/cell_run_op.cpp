// CellRun's stages for a cell that times one op alone.
#include "graph/op_graph.hpp"
#include "results/cell_record.hpp"
#include "results/warnings.hpp"
#include "sweep/cell_run.hpp"

namespace bh::host {
namespace {

/// The op's graph, and how many layers of the model it stands for.
std::pair<Graph, std::int64_t> op_of(const Settings& settings, const Workload& workload) {
  const Network forward = workload.forward(settings.batch);
  const Value* named = settings.op.option("layer");
  const std::string layer = named != nullptr ? named->text : settings.op.name.text;
  const std::vector<OpShape> shapes = distinct_shapes(forward.graph, settings.op.name.text);
  const auto shape = std::ranges::find_if(
      shapes, [&](const OpShape& one) { return std::ranges::count(one.layers, layer) != 0; });
  const Gradients gradients = !settings.has_backward()                  ? Gradients::none
                              : named == nullptr || settings.input_grad ? Gradients::all
                                                                        : Gradients::as_in_training;
  return {cut_layer(apply_amp(forward, workload.amp), layer, gradients),
          shape != shapes.end() ? std::ssize(shape->layers) : 1};
}

void record_passes(CellResult& result, const OpRunner& runner) {
  result.emulated = false;
  for (const OpPass& pass : runner.passes()) {
    CellResult own;
    record_groups(own, pass.plan);
    std::ranges::move(own.launch_groups, std::back_inserter(result.launch_groups));
    *result.emulated |= (pass.plan.info().flags & BH_PLAN_EMULATED) != 0;
  }
  result.graph_replay = runner.replays();
  result.flops_per_step = 2 * count_macs(runner.graph());
}

} // namespace

Stepper& CellRun::prepare_op() {
  if (job_.tools.device_reference.empty()) {
    throw Unsupported("timing an op alone needs the reference backend for its device");
  }
  const Workload workload = workload_of(settings_);
  auto [graph, count] = op_of(settings_, workload);
  op_count_ = count;
  result_.libraries =
      backend_.emplace(device_, plugin_spec(job_.cell, settings_.backend), rest_spec(job_.cell))
          .describe();
  const Stopwatch tuning;
  op_.emplace(*backend_, std::move(graph), workload.compile_flags, job_.tools.device_reference,
              settings_.cache == "flushed");
  result_.tuning_seconds = tuning.seconds();
  if (const auto claims = backend_->claims(op_->graph(), workload.compile_flags)) {
    claims->require_some(op_->graph()); // Its kernels for other ops are rightly idle.
  }
  result_.setup_seconds = age_.seconds();
  record_passes(result_, *op_);

  if (settings_.verify && settings_.oracle == "fp64" && job_.cell.device != "cpu") {
    op_oracle_.emplace(oracle_cpu_.emplace(job_.tools.cpu, 0), job_.tools.reference);
  } else {
    op_oracle_.emplace(device_, job_.tools.device_reference);
  }
  if (!settings_.verify) {
    load_op_inputs(*op_, *op_oracle_, workload.seed);
    op_oracle_.reset();
    return *op_;
  }
  progress_.update("verifying", 0, 0);
  op_audit_.emplace(*op_, *op_oracle_, oracle_cpu_ ? "cpu" : job_.cell.device, workload.seed)
      .check_before_timing();
  return *op_audit_;
}

void CellRun::finish_op() {
  const Timing& timing = sampler_.value().timing();
  record_timing(result_, settings_, timing);
  record_conditions();
  warn_of_figures(result_, false);
  if (device_.can_replay() && !op_->replays()) {
    warn(result_, "not_replayed",
         "not replayed as a graph, so its times may include waiting for the host's launches");
  }
  result_.enqueue_ms = result_.loss = result_.loss_scale = std::nullopt;

  OpTimes& times = result_.op.emplace(
      OpTimes{op_count_, pass_times(*op_, timing.samples.ms.size(), result_.median_ms())});
  PhaseTimes phases{};
  for (const PassTime& pass : times.passes) {
    const Phase phase = &pass == times.passes.data() ? Phase::forward : Phase::backward;
    phases.at(static_cast<std::size_t>(phase)) += pass.ms;
  }
  record_phases(result_, phases);
  if (op_audit_) {
    progress_.update("verifying the timed steps", 0, 0);
    op_audit_->check_after_timing();
  }
  if (settings_.explain || settings_.profile) {
    progress_.update("measuring the ceilings", 0, 0);
    ceilings();
    add_floors(times.passes, result_.ceilings.value());
  }
  if (settings_.profile && !job_.tools.profiler.empty()) {
    try {
      const OpenProfiler profiler(device_, job_.tools.profiler);
      profiler.start();
      add_kernel_times(times.passes, *op_, profiler);
    } catch (const Error& error) {
      warn(result_, "no_kernels", std::string("its kernels could not be traced: ") + error.what());
    }
  }
}

} // namespace bh::host
