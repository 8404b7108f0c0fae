#include "run/trainer.hpp"

#include "run/initial_values.hpp"

#include <fmt/format.h>

#include <utility>

namespace bh::host {
namespace {

// Apex's constants. It has no floor; this one is 30 halvings from the start.
constexpr float initial_scale = 0x1p16F;
constexpr bh_scaler_rule dynamic_scaler{sizeof(bh_scaler_rule), 2000, 0x1p-14F, 0x1p24F};
constexpr bh_scaler_rule static_scaler{sizeof(bh_scaler_rule), 0, 0, 0};
constexpr std::uint32_t most_skips_at_floor = 3;

template <class Table>
Instance create(const Table& table, const Executor& executor, const PluginUse& use, bool needed) {
  if (!needed || table.create == nullptr) {
    return {nullptr, nullptr};
  }
  return instantiate(table.create, table.destroy, &executor.device().raw(),
                     RawOptions(use.options).get(), &executor.model().trainables());
}

} // namespace

PluginUse plugin_use(const Cell& cell, const Choice& choice) {
  PluginUse use{cell.plugins.at(choice.name.key)};
  for (const Value& option : choice.options) {
    use.options[option.key] = option.text;
  }
  return use;
}

TrainerSetup trainer_setup(const Cell& cell) {
  const Settings& settings = cell.settings;
  const Value* rate = settings.optimizer.option("lr");
  if (rate == nullptr) {
    throw Error(settings.optimizer.name.text + " does not declare the option \"lr\"");
  }
  return {plugin_use(cell, settings.optimizer), plugin_use(cell, settings.grad_reset),
          rate->as_real(0, HUGE_VAL), settings.loss_scale.value()};
}

Trainer::Trainer(Executor& executor, const TrainerSetup& setup)
    : executor_(executor), setup_(setup),
      full_step_(executor.workload().accumulate_steps, executor.workload().input.n),
      optimizer_table_(load_table<bh_optimizer_table>(setup.optimizer.file)),
      reset_table_(load_table<bh_grad_reset_table>(setup.grad_reset.file)),
      optimizer_(create(optimizer_table_, executor, setup.optimizer, updates())),
      reset_(create(reset_table_, executor, setup.grad_reset, executor.workload().has_backward())) {
  prepare(full_step_[0], Use::step);
}

bool Trainer::replays() const {
  return (executor_.full_plan().plan.info().flags & BH_PLAN_REPLAYABLE) != 0 &&
         executor_.backend().device().can_replay();
}

bool Trainer::gradients_pile_up() const {
  return reset_table_.write_mode == BH_ADD && reset_table_.reset == nullptr;
}

void Trainer::forget_replays() {
  executor_.device().synchronize();
  replays_.clear();
}

const BatchPlan& Trainer::prepare(std::int64_t batch, Use use) {
  forget_replays(); // They hold the workspace's address, which may change.
  const BatchPlan& plan = executor_.plan(batch, use);
  executor_.enqueue(plan);
  executor_.device().synchronize();
  return plan;
}

void Trainer::restart() {
  // Fresh running statistics normalise nothing, so a deep network at its initial weights would
  // overflow in inference.
  const auto draw =
      executor_.workload().task == Task::inference ? conditioned_values : default_values;
  restart(draw(executor_.full_plan().network, executor_.workload().seed));
}

void Trainer::restart(const ValueSource& values) {
  executor_.model().load(values);
  executor_.model().clear_gradients();
  if (updates()) {
    call(optimizer_table_.restart, optimizer_.get(), executor_.device().stream());
  }
  executor_.edit_state([&](bh_step_state& state) {
    state = {};
    state.learning_rate = setup_.learning_rate;
    state.loss_scale =
        setup_.loss_scale == 0 ? initial_scale : static_cast<float>(setup_.loss_scale);
  });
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
  executor_.device().call(&bh_device_table::launch_replay, replay.get(),
                          executor_.device().stream());
}

void Trainer::enqueue_step(const Batches& batches, StepObserver* observer) const {
  const Device& device = executor_.device();
  if (executor_.workload().has_backward() && reset_table_.reset != nullptr) {
    announce(observer, {Phase::reset});
    call(reset_table_.reset, reset_.get(), &device.raw(), &executor_.model().trainables(),
         device.stream());
  }
  auto write_mode = static_cast<std::int32_t>(reset_table_.write_mode);
  bool plans_check = true;
  for (const std::int64_t batch : batches) {
    const BatchPlan& plan = executor_.plan(batch, Use::step);
    executor_.enqueue(plan, std::exchange(write_mode, BH_ADD), observer);
    plans_check &= (plan.plan.info().flags & BH_PLAN_SETS_OVERFLOW) != 0;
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
  const bool dynamic = setup_.loss_scale == 0;
  if (dynamic && !overflow_is_known) {
    for (const bh_span& arena : arenas) {
      device.call(&bh_device_table::find_overflow, &arena, state, device.stream());
    }
  }
  call(optimizer_table_.step, optimizer_.get(), state, device.stream());
  if (dynamic && gradients_pile_up()) {
    for (const bh_span& arena : arenas) {
      device.call(&bh_device_table::clear_on_overflow, &arena, state, device.stream());
    }
  }
  device.call(&bh_device_table::finish_step, dynamic ? &dynamic_scaler : &static_scaler, state,
              device.stream());
}

void require_progress(const bh_step_state& state) {
  if (state.floor_streak >= most_skips_at_floor) {
    throw Error(fmt::format("every step overflows, even at the least loss scale, 2^{} ({} skipped, "
                            "{} applied). Scaling cannot cure a forward pass that is not finite: "
                            "try a lower learning rate, or bf16",
                            std::log2(dynamic_scaler.floor), state.skipped, state.updates));
  }
}

bh_step_state Trainer::checked_state() const {
  const bh_step_state state = executor_.read_state();
  require_progress(state);
  return state;
}

void Trainer::apply_rule(std::uint64_t updates, Values& weight, const Values& gradient,
                         Values& state) const {
  state.resize(weight.size() * optimizer_table_.state_per_weight);
  const bh_rule_step step{sizeof step,   weight.size(),   updates,     setup_.learning_rate,
                          weight.data(), gradient.data(), state.data()};
  optimizer_table_.rule(optimizer_.get(), &step);
}

} // namespace bh::host
