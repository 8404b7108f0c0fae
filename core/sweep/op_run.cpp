#include "sweep/op_run.hpp"

#include "graph/op_graph.hpp"
#include "results/cell_record.hpp"
#include "results/warnings.hpp"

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

void OpRun::compile() {
  if (job_.tools.device_reference.empty()) {
    throw Unsupported("timing an op alone needs the reference backend for its device");
  }
  auto [graph, count] = op_of(settings_, workload_);
  layer_count_ = count;
  open_backend();
  const Stopwatch tuning;
  runner_.emplace(*backend_, std::move(graph), workload_.compile_flags, job_.tools.device_reference,
                  settings_.cache == "flushed");
  result_.tuning_seconds = tuning.seconds();
  if (const auto claims = backend_->claims(runner_->graph(), workload_.compile_flags)) {
    claims->require_some(runner_->graph()); // Its kernels for other ops are rightly idle.
  }
  result_.setup_seconds = age_.seconds();
  record_passes(result_, *runner_);
}

Stepper& OpRun::checked_steps() {
  if (!settings_.verify) {
    Oracle oracle(device_, job_.tools.device_reference);
    load_op_inputs(*runner_, oracle, workload_.seed);
    device_->synchronize();
    return *runner_;
  }
  progress_.update("verifying", 0, 0);
  if (settings_.oracle == "fp64" && job_.cell.device != "cpu") {
    oracle_.emplace(cpu_.emplace(job_.tools.cpu, 0), job_.tools.reference);
  } else {
    oracle_.emplace(device_, job_.tools.device_reference);
  }
  audit_.emplace(*runner_, *oracle_, cpu_ ? "cpu" : job_.cell.device, workload_.seed)
      .check_before_timing();
  return *audit_;
}

Prepared OpRun::prepare() {
  progress_.update("compiling and tuning", 0, 0);
  compile();
  Stepper& timed = checked_steps();
  return start_sampling(timed, device_.take_memory_use());
}

void OpRun::record_checks() {
  if (audit_) {
    record_verification(result_, audit_->result());
  }
}

void OpRun::record_rounds() {
  const Timing& timing = sampler_.value().timing();
  record_timing(result_, settings_, timing);
  record_conditions();
  warn_of_figures(result_, false);
  if (device_.can_replay() && !runner_->replays()) {
    warn(result_, "not_replayed",
         "not replayed as a graph, so its times may include waiting for the host's launches");
  }
  result_.enqueue_ms = result_.loss = result_.loss_scale = std::nullopt;

  result_.op = {layer_count_, pass_times(*runner_, timing.samples.ms.size(), result_.median_ms())};
  PhaseTimes phases{};
  for (const PassTime& pass : result_.op->passes) {
    const Phase phase = pass.name == "forward" ? Phase::forward : Phase::backward;
    phases.at(static_cast<std::size_t>(phase)) += pass.ms;
  }
  record_phases(result_, phases);
}

void OpRun::trace_kernels() {
  try {
    const OpenProfiler profiler(device_, job_.tools.profiler);
    profiler.start();
    add_kernel_times(result_.op.value().passes, *runner_, profiler);
  } catch (const Error& error) {
    warn(result_, "no_kernels", std::string("its kernels could not be traced: ") + error.what());
  }
}

void OpRun::conclude() {
  record_rounds();
  if (audit_) {
    progress_.update("verifying the timed steps", 0, 0);
    audit_->check_after_timing();
  }
  if (settings_.explain || settings_.profile) {
    progress_.update("measuring the ceilings", 0, 0);
    ceilings(workload_);
    add_floors(result_.op.value().passes, result_.ceilings.value());
  }
  if (settings_.profile && !job_.tools.profiler.empty()) {
    trace_kernels();
  }
}

} // namespace bh::host
