#include "step/trainer.hpp"

#include "base/stopwatch.hpp"

#include <utility>

namespace bh::host {
namespace {

constexpr bh_scaler_rule static_scaler{sizeof(bh_scaler_rule), 0, 0, 0};

} // namespace

PluginSpec plugin_spec(const Cell& cell, const Choice& choice) {
  return {cell.plugins.at(choice.name.key), choice.option_texts(), choice.name.text};
}

std::optional<PluginSpec> rest_spec(const Cell& cell) {
  if (!cell.plugins.contains("rest")) {
    return std::nullopt;
  }
  return PluginSpec{cell.plugins.at("rest"), cell.rest_options,
                    cell.settings.backend.option("rest")->text};
}

Trainer::Trainer(Executor& executor, const Cell& cell)
    : StepRunner(cell), executor_(executor),
      reset_table_(load_table<bh_grad_reset_table>(cell.plugins.at("grad_reset"))) {
  const Settings& settings = cell.settings;
  const bh_trainables& trainables = executor.model().trainables();
  open_optimizers(cell, executor.workload().forward(executor.workload().input.n), executor.device(),
                  &executor.model());
  if (executor.workload().has_backward() && reset_table_.create != nullptr) {
    reset_ = instantiate(reset_table_.create, reset_table_.destroy, &executor.device().raw(),
                         RawOptions(settings.grad_reset.option_texts()).get(), &trainables);
  }
  if (settings.has_collective()) {
    // Their memory is then not reused: a plan would write the large ones last, with nothing to
    // overlap.
    const ReducerSetup setup{plugin_spec(cell, settings.collective),
                             static_cast<std::uint64_t>(settings.bucket_mib * (1 << 20))};
    reducer_ = std::make_unique<GradientReducer>(setup, executor.device(), trainables);
  } else if (reset_table_.write_mode == BH_OVERWRITE && executor.workload().accumulate_steps == 1) {
    executor.allow_gradient_reuse();
  }
  prepare(executor.workload().input.n, Mode::step);
}

bool Trainer::replays() const {
  return (executor_.full_plan().plan.info().flags & BH_PLAN_REPLAYABLE) != 0 &&
         executor_.backend().device().can_replay() && !executor_.streams();
}

bool Trainer::gradients_accumulate() const {
  return reset_table_.write_mode == BH_ADD && reset_table_.reset == nullptr;
}

void Trainer::forget_replays() {
  executor_.device().synchronize();
  replays_.clear();
}

const BatchPlan& Trainer::prepare(std::int64_t batch, Mode mode, double parts) {
  forget_replays(); // They hold the workspace's address, which may change.
  const BatchPlan& plan = executor_.plan(batch, mode, parts);
  executor_.enqueue(plan);
  executor_.device().synchronize();
  return plan;
}

void Trainer::keep_evidence(const std::filesystem::path& file) {
  forget_replays();
  evidence_ = std::make_unique<Evidence>(executor_, file);
}

void Trainer::write(std::size_t variable, const std::function<void(const TensorRef&)>& fill) {
  executor_.model().note_change();
  fill(place(variable, Storage::value));
  if (network().variables[variable].has_master) {
    fill(place(variable, Storage::copy));
  }
}

void Trainer::write_state(const bh_step_state& state) {
  executor_.edit_state([&](bh_step_state& stored) { stored = state; });
}

void Trainer::clear_history() {
  executor_.model().clear_gradients();
  optimizers().restart();
}

void Trainer::step(const Batches& batches) {
  if (!replays()) {
    enqueue_step(batches);
    return;
  }
  OpenDevice::Replay& replay = replays_[batches];
  if (replay == nullptr) {
    replay = executor_.backend().device().capture([&] { enqueue_step(batches); });
  }
  executor_.backend().device().launch(replay);
}

void Trainer::enqueue_step(const Batches& batches, StepObserver* observer) const {
  const Device& device = executor_.device();
  if (executor_.workload().has_backward() && reset_table_.reset != nullptr) {
    announce(observer, {Phase::reset});
    call(reset_table_.reset, reset_.get(), &device.raw(), &executor_.model().trainables(),
         device.stream());
  }
  std::int32_t mode = write_mode();
  bool plans_check = reducer_ == nullptr;
  for (const std::int64_t& batch : batches) {
    const BatchPlan& plan = executor_.plan(batch, Mode::step, parts_of(batches, batch));
    executor_.enqueue(plan, std::exchange(mode, BH_ADD), observer,
                      &batch == &batches.back() ? reducer() : nullptr);
    plans_check &= (plan.plan.info().flags & BH_PLAN_SETS_OVERFLOW) != 0;
  }
  if (reducer_ != nullptr) {
    announce(observer, {Phase::communicate});
    reducer_->finish();
  }
  if (evidence_ != nullptr) {
    evidence_->enqueue();
  }
  if (updates()) {
    announce(observer, {Phase::update});
    enqueue_update(plans_check);
  }
}

void Trainer::enqueue_update(bool overflow_is_known) const {
  const Device& device = executor_.device();
  const bh_trainables& trainables = executor_.model().trainables();
  const std::span arenas(trainables.gradient_arenas, trainables.gradient_arena_count);
  bh_step_state* state = executor_.device_state();
  const bool dynamic = scale_is_dynamic();
  if (dynamic && !overflow_is_known) {
    for (const bh_span& arena : arenas) {
      device.call(&bh_device_table::find_overflow, &arena, state, device.stream());
    }
  }
  optimizers().enqueue(state);
  if (dynamic && gradients_accumulate()) {
    for (const bh_span& arena : arenas) {
      device.call(&bh_device_table::clear_on_overflow, &arena, state, device.stream());
    }
  }
  device.call(&bh_device_table::finish_step, dynamic ? &dynamic_scaler : &static_scaler, state,
              device.stream());
}

double Trainer::run_steps(std::span<const Batches> steps) {
  return comm().largest(executor_.backend().device().time_ms(
      [&] { std::ranges::for_each(steps, std::bind_front(&Trainer::step, this)); }));
}

void Trainer::evaluate(const Batches& batches) {
  for (const std::int64_t batch : batches) {
    executor_.enqueue(executor_.plan(batch, Mode::evaluation));
  }
  executor_.device().synchronize();
}

Burst Trainer::run_burst(std::int64_t lead_in, const std::vector<std::int64_t>& counts) {
  const OpenDevice& device = executor_.backend().device();
  const std::size_t marks = counts.size() + 1;
  if (marks_.size() < marks) {
    std::generate_n(std::back_inserter(marks_), marks - marks_.size(),
                    [&] { return device.make_event(); });
    marked_states_ = device->allocate(marks * sizeof(bh_step_state));
  }

  Burst burst{{}, std::vector<bh_step_state>(marks), HUGE_VAL};
  const Batches batches = full_step();
  comm().wait_for_all();
  const Stopwatch watch;
  double steps = 0;
  for (std::size_t mark = 0; mark < marks; ++mark) {
    for (std::int64_t i = 0; i < (mark == 0 ? lead_in : counts[mark - 1]); ++i) {
      step(batches);
      // The least, because the first step finds cold caches, and later ones may find a full queue.
      burst.enqueue_ms = std::min(burst.enqueue_ms, watch.ms() / ++steps);
    }
    device->call(&bh_device_table::copy,
                 offset_by(marked_states_.get(), mark * sizeof(bh_step_state)),
                 executor_.device_state(), sizeof(bh_step_state), device->stream());
    device.record(marks_[mark]);
  }
  device->copy_now(burst.states.data(), marked_states_.get(), marks * sizeof(bh_step_state));
  for (std::size_t i = 0; i < counts.size(); ++i) {
    burst.ms.push_back(device.elapsed_ms(marks_[i], marks_[i + 1]));
  }
  comm().combine(BH_MAX, burst.ms);
  std::ranges::transform(burst.states, burst.states.begin(),
                         std::bind_front(&StepRunner::with_totals, this));
  require_progress(burst.states.back());
  return burst;
}

double Trainer::time_latency() {
  const Batches batches = full_step();
  const Stopwatch watch;
  step(batches);
  executor_.device().synchronize();
  return watch.ms();
}

} // namespace bh::host
