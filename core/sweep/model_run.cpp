#include "sweep/model_run.hpp"

#include "measure/power.hpp"
#include "measure/tables.hpp"
#include "report/text.hpp"
#include "results/cell_record.hpp"
#include "results/warnings.hpp"
#include "results/weights_files.hpp"
#include "step/trained_weights.hpp"
#include "step/whitening.hpp"

#include <fmt/format.h>
#include <malloc.h>

namespace bh::host {

StepRunner& ModelRun::make_runner(std::int64_t seed) {
  Workload workload = workload_of(settings_, comm_);
  workload.seed = static_cast<std::uint64_t>(seed);
  if (job_.cell.framework) {
    framework_.emplace(device_, job_.cell, std::move(workload), data_);
    result_.tuning_seconds = result_.tuning_seconds.value_or(framework_->loading_seconds());
    return *framework_;
  }
  trainer_.reset();
  executor_.emplace(*backend_, std::move(workload), data_);
  const Stopwatch tuning;
  trainer_.emplace(*executor_, job_.cell);
  result_.tuning_seconds = result_.tuning_seconds.value_or(tuning.seconds());
  return *trainer_;
}

Prepared ModelRun::prepare() {
  progress_.update("compiling and tuning", 0, 0);
  data_ = load_dataset(job_.cell);
  if (job_.cell.framework) {
    make_runner(settings_.seed);
    record_step(result_, *framework_, framework_->plan_flags());
    result_.framework = true;
    result_.libraries = framework_->describe();
  } else {
    open_backend();
    make_runner(settings_.seed);
    const CompiledPlan& plan = executor_->full_plan().plan;
    record_step(result_, *trainer_,
                plan.info().flags & (trainer_->replays() ? ~0U : unsigned{BH_PLAN_EMULATED}));
    record_groups(result_, plan);
    for (const std::string& why : backend_->require_own_part(plan)) {
      warn(result_, "idle_kernel", "one of its kernels never ran: " + why);
    }
  }
  const double before_checks = age_.seconds();
  const bh_memory_use unchecked = device_.take_memory_use();
  if (settings_.verify) {
    verifier_.emplace(job_.cell, job_.tools, device_, data_, progress_)
        .check_before_timing(runner());
  }
  const Stopwatch restarting;
  runner().restart();
  result_.setup_seconds = before_checks + restarting.seconds();

  malloc_trim(0); // For the cells that are prepared while this one waits.
  bh_memory_use memory = device_.take_memory_use();
  checking_bytes_ = memory.allocated - std::min(memory.allocated, unchecked.allocated);
  // The host reserves twice the peak, in case the next cell needs more to tune. Checks do not vary.
  memory.peak = std::max(memory.peak / 2, unchecked.peak);
  if (framework_) {
    memory.allocated += framework_->memory_use().allocated;
    memory.peak = std::max(memory.peak, memory.allocated);
  }
  return start_sampling(verifier_ ? verifier_->audited_steps() : runner(), memory);
}

InputWait ModelRun::input_wait() const {
  return framework_ ? framework_->input_wait() : executor_->input_wait();
}

RoundDone ModelRun::run_round(std::int64_t own_processes) {
  const InputWait before = input_wait();
  const std::int64_t earlier_steps = sampler_.value().timing().steps;
  const RoundDone done = CellRun::run_round(own_processes);
  timed_wait_ += input_wait() - before;
  result_.input_wait_ms = timed_wait_.ms_for(settings_.accumulate_steps);
  if (settings_.task == "inference") {
    time_latencies(sampler_->timing().steps - earlier_steps);
  }
  return done;
}

/// Part of each round, or a change in the machine's speed would set them apart from the step's time
/// and from the other cells' latencies.
void ModelRun::time_latencies(std::int64_t count) {
  constexpr std::int64_t most_in_a_round = 100;
  count = settings_.measure.steps != 0 ? count : std::min(count, most_in_a_round);
  std::generate_n(std::back_inserter(latencies_), count, [&] { return runner().time_latency(); });
  if (verifier_) {
    verifier_->note_steps(count);
  }
}

void ModelRun::conclude() {
  measure();
  // The layers are timed first, because each check overwrites the weights and the loss scale.
  if (settings_.epochs == 0) {
    explain();
  }
  if (verifier_) {
    verifier_->check_after_timing();
  }
  if (settings_.epochs > 0) {
    run_training();
  }
}

void ModelRun::record_checks() {
  if (verifier_ && !verifier_->result().stage_seconds.empty()) {
    record_verification(result_, verifier_->result());
  }
}

void ModelRun::look_for_fault() {
  if (verifier_) {
    verifier_->check_after_divergence(runner());
  }
}

void ModelRun::measure() {
  record_rounds();
  if (!latencies_.empty()) {
    record_latencies(result_, latencies_);
  }
  if (settings_.explain && monitor_ && comm_.size() == 1) {
    measure_power();
  }
  if (trainer_) {
    progress_.update("timing the phases", 0, 0);
    record_phases(result_, time_phases(*trainer_, result_.median_ms()));
  }
  if (trainer_ && trainer_->reducer() != nullptr) {
    record_all_reduce(result_, *trainer_->reducer(), time_all_reduce(*trainer_));
  }
}

void ModelRun::explain() {
  if (framework_) {
    if (settings_.profile || settings_.conv_layers) {
      warn(result_, "no_layers", "a framework's layers cannot be timed one by one");
    }
    return;
  }
  if (settings_.conv_layers) {
    run_conv_layers();
  }
  if (settings_.profile) {
    record_launches();
  } else if (settings_.explain) {
    try {
      record_launches();
    } catch (const Error& error) {
      warn(result_, "no_layers", std::string("its layers could not be timed: ") + error.what());
    }
  }
}

void ModelRun::record_rounds() {
  const Timing& timing = sampler_.value().timing();
  record_timing(result_, settings_, timing);
  if (const std::uint64_t peak = framework_ ? framework_->memory_use().peak
                                            : device_.take_memory_use().peak -
                                                  executor_->dataset_bytes() - checking_bytes_;
      peak > 0) {
    result_.peak_memory_bytes = peak;
  }
  if (!std::ranges::all_of(settings_.has_backward() ? Values{timing.loss} : runner().output(),
                           [](double x) { return std::isfinite(x); })) {
    warn(result_, "not_finite",
         settings_.task == "train"
             ? "the loss stopped being finite while it was timed, so it gets no speed-up. Try a "
               "lower learning rate"
             : "its result was not finite while it was timed, so it gets no speed-up");
  }
  record_conditions();
  warn_of_figures(result_, job_.cell.device != "cpu");
}

void ModelRun::measure_power() {
  progress_.update("measuring power", 0, 0);
  const double ms = result_.median_ms();
  const double seconds = std::clamp(settings_.measure.max_time, 0.6, 1.0);
  if (const double watts = sustained_watts(runner(), *monitor_, ms, seconds); watts > 0) {
    result_.telemetry.value().watts = watts;
    result_.telemetry->joules_per_step = watts * ms / 1000;
  }
}

void ModelRun::run_training() {
  const TrainingSetup setup{settings_.epochs, settings_.schedule.name == "cosine",
                            settings_.eval_batch, settings_.time_final_test,
                            [&](StepRunner& fresh) { return initialise_from_data(fresh, data_); }};
  const auto images = static_cast<double>(runner().sample_count(Mode::step) * comm_.size() *
                                          setup.epochs * settings_.seeds);
  progress_.note("training will take about " +
                 spoken_time(images / result_.images_per_second.value()));
  sampler_.reset();
  for (std::int64_t seed = settings_.seed; seed < settings_.seed + settings_.seeds; ++seed) {
    progress_.update("preparing to train", 0, 0);
    StepRunner& trained = seed == settings_.seed ? runner() : make_runner(seed);
    if (trainer_) {
      prepare_training(*trainer_, setup);
    }
    if (verifier_) {
      verifier_->check_before_training(trained, setup);
    }
    int done = 0;
    const InputWait before = input_wait();
    train(trained, setup, progress_, [&](const Epoch& epoch) {
      record_epoch(result_, seed, epoch);
      const std::string test = epoch.test.accuracy
                                   ? fmt::format("accuracy {:.1f}%", 100 * *epoch.test.accuracy)
                                   : fmt::format("loss {:.3f}", epoch.test.loss);
      progress_.note(fmt::format("{}epoch {}/{}: loss {:.3f}, {}test {}, {:.1f} s",
                                 settings_.seeds > 1 ? fmt::format("seed {}, ", seed) : "", ++done,
                                 setup.epochs, epoch.train.loss,
                                 job_.cell.data_path.empty() ? "synthetic " : "", test,
                                 epoch.train_seconds));
    });
    if (settings_.save_weights && comm_.rank() == 0) {
      progress_.update("saving the weights", 0, 0);
      write_pending_weights(job_.weights_stem, seed, trained_weights(trained, job_.cell));
    }
    if (const InputWait waited = input_wait() - before; waited.batches > 0) {
      result_.input_wait_seconds = result_.input_wait_seconds.value_or(0) +
                                   waited.ms / 1000 / static_cast<double>(settings_.seeds);
    }
    if (seed + 1 == settings_.seed + settings_.seeds) {
      explain();
    }
    if (verifier_) {
      verifier_->check_after_training(trained, setup);
    }
  }
}

void ModelRun::run_conv_layers() {
  const CompiledPlan& plan = executor_->full_plan().plan;
  std::vector<ConvLayer> layers = distinct_convolutions(plan.graph());
  for (std::size_t i = 0; i < layers.size(); ++i) {
    progress_.update("timing the convolutions", static_cast<double>(i),
                     static_cast<double>(layers.size()));
    time_alone(*backend_, plan, layers[i]);
    if (verifier_) {
      verifier_->check_alone(*backend_, plan, layers[i].node);
    }
  }
  result_.conv_layers = with_floors(std::move(layers), ceilings(executor_->workload()));
}

/// Comes after all that is timed, because a profiler may slow down what follows it.
void ModelRun::record_launches() {
  progress_.update("timing the layers", 0, 0);
  const Ceilings& limits = ceilings(executor_->workload());
  std::optional<OpenProfiler> profiler;
  if (!job_.tools.profiler.empty()) {
    profiler.emplace(device_, job_.tools.profiler);
  }
  Recording recording =
      record_steps(*trainer_, profiler ? &*profiler : nullptr, result_.median_ms() < 300 ? 3 : 1,
                   settings_.profile ? Kinds::both : Kinds::parts_only);
  const CompiledPlan& plan = executor_->full_plan().plan;
  record_parts(result_, recording, plan, settings_.accumulate_steps, job_.cell.device != "cpu");
  if (settings_.profile) {
    if (!profiler && job_.cell.device != "cpu") {
      recording.why_not = "no profiler plugin can run here (bench-host list plugins says why)";
    }
    result_.profile = profile_tables(recording, plan, limits);
    result_.profile->trace = chrome_trace(recording, plan);
  }
}

} // namespace bh::host
