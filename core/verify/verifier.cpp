#include "verify/verifier.hpp"

#include "base/stopwatch.hpp"
#include "verify/group_check.hpp"
#include "verify/inspection.hpp"

namespace bh::host {
namespace {

/// A step that takes a CPU's oracle a good part of a second.
constexpr std::int64_t most_quick_macs = 10'000'000'000;

/// Whether a plugin's checker can be used on the device.
bool serves(const std::string& file, const OpenDevice& device) {
  try {
    return !file.empty() && (OpenChecker(device, file), true);
  } catch (const Error& error) {
    if (error.status() != BH_UNSUPPORTED) {
      throw;
    }
    return false;
  }
}

} // namespace

void Verifier::open_oracle(bool on_device) {
  steps_.reset();
  if (on_device) {
    oracle_.emplace(device_, tools_.device_reference);
  } else {
    oracle_.reset();
    oracle_.emplace(cpu_.emplace(tools_.cpu, 0), tools_.reference);
  }
}

void Verifier::run(const char* stage, const std::function<void()>& check) {
  const Stopwatch watch;
  const auto end = [&] {
    result_.stage_seconds[stage] += watch.seconds();
    result_.oracle_device = cpu_ ? "cpu" : cell_.device;
  };
  try {
    try {
      check();
    } catch (const Error& error) {
      if (error.status() != BH_OUT_OF_MEMORY || cpu_ || cell_.device == "cpu" ||
          cell_.settings.ranks > 1) {
        throw;
      }
      progress_.note("the device has no room for the oracle, which goes on slowly on the CPU");
      open_oracle(false);
      check();
    }
  } catch (const Error& error) {
    throw error.status() != BH_OUT_OF_MEMORY
        ? error
        : Error(std::string("while it was verified (verify: false does without): ") + error.what(),
                error.status());
  } catch (const VerificationError&) {
    end();
    throw;
  }
  oracle_->release_memory();
  end();
}

/// A plan that does not show its groups' results has them checked alone. One group is the whole
/// step.
void Verifier::check_plan(Trainer& trainer, const BatchPlan& plan) {
  const Executor& executor = trainer.executor();
  check_views(*oracle_, executor, plan);
  if (count_stages(executor, plan) < plan.plan.info().groups.size()) {
    GroupChecker groups(executor.backend(), *oracle_);
    groups.check_plan(plan.plan, progress_);
    result_.findings.groups_checked += groups.checked();
    result_.findings.group.consider(groups.worst());
    groups.worst().require();
  }
}

void Verifier::check_before_timing(StepRunner& runner) {
  progress_.update("verifying", 0, 0);
  timed_ = &runner;
  auto* trainer = dynamic_cast<Trainer*>(&runner);
  run("before_timing", [&] {
    if (!oracle_) {
      const bool served = serves(tools_.device_reference, device_);
      open_oracle(served && (cell_.settings.oracle != "fp64" || cell_.device == "cpu"));
      if (trainer != nullptr && served) {
        trainer->keep_evidence(tools_.device_reference);
      }
      audit_ = trainer == nullptr ? audit_framework(runner)
               : served           ? audit_evidence(*trainer)
                                  : nullptr;
    }
    if (trainer != nullptr) {
      check_plan(*trainer, trainer->executor().full_plan());
    }
    const bool is_slow =
        (cpu_ || cell_.device == "cpu") && count_macs(runner.network().graph) > most_quick_macs;
    steps_.emplace(runner, *oracle_, data_, result_.findings).check_first(is_slow);
  });
}

Stepper& Verifier::audited_steps() {
  return audit_ != nullptr ? static_cast<Stepper&>(*audit_) : *timed_;
}

void Verifier::note_steps(std::uint64_t count) {
  if (audit_ != nullptr) {
    audit_->note_steps(count);
  }
}

void Verifier::check_after_timing() {
  progress_.update("verifying the timed steps", 0, 0);
  run("after_timing", [&] {
    if (audit_ != nullptr) {
      audit_->close();
    }
    if (!steps_) { // The oracle has moved to the CPU.
      steps_.emplace(*timed_, *oracle_, data_, result_.findings).check_first(true);
    }
    steps_->check_again("after timing");
    if (audit_ != nullptr) {
      audit_->check([&] { steps_->load_probe(); });
    }
  });
  audit_.reset(); // The runner may now be replaced.
  steps_.reset();
  result_.complete = true;
}

void Verifier::check_before_training(StepRunner& trained, const TrainingSetup& setup) {
  progress_.update("verifying the plans for training", 0, 0);
  auto* trainer = dynamic_cast<Trainer*>(&trained);
  run("training", [&] {
    StepChecker steps(trained, *oracle_, data_, result_.findings);
    if (const Batches last = steps_of_epoch(trained).back(); last != trained.full_step()) {
      for (const std::int64_t batch :
           trainer != nullptr ? std::set(last.begin(), last.end()) : std::set<std::int64_t>()) {
        check_plan(*trainer, trainer->executor().plan(batch, Mode::step, parts_of(last, batch)));
      }
      steps.check_short_step(last);
    }
    for (const std::int64_t batch : test_batch_sizes(trained, setup)) {
      if (trainer != nullptr) {
        check_plan(*trainer, trainer->executor().plan(batch, Mode::evaluation));
      }
      steps.check_evaluation(batch, "in evaluation");
    }
  });
}

void Verifier::check_after_training(StepRunner& trained, const TrainingSetup& setup) {
  progress_.update("verifying after training", 0, 0);
  run("training", [&] {
    StepChecker steps(trained, *oracle_, data_, result_.findings);
    steps.check_again("after training");
    steps.check_evaluation(*test_batch_sizes(trained, setup).rbegin(),
                           "in evaluation after training");
  });
}

void Verifier::check_after_divergence(StepRunner& runner) {
  if (audit_ != nullptr || steps_) {
    check_after_timing();
  } else {
    run("training", [&] {
      StepChecker(runner, *oracle_, data_, result_.findings).check_again("after training");
    });
  }
}

void Verifier::check_alone(const OpenBackend& backend, const CompiledPlan& plan,
                           std::int32_t node) {
  run("conv_layers", [&] {
    GroupChecker groups(backend, *oracle_);
    groups.check_nodes(plan, {node});
    result_.findings.group.consider(groups.worst());
    groups.worst().require();
  });
}

} // namespace bh::host
