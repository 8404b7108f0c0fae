#include "run/verifier.hpp"

#include "results/json.hpp"
#include "run/stopwatch.hpp"
#include "verify/group_check.hpp"
#include "verify/inspection.hpp"

namespace bh::host {
namespace {

/// A step that takes a CPU's oracle a good part of a second.
constexpr std::int64_t most_quick_macs = 10'000'000'000;

Json to_json(const Finding& finding) {
  if (finding.place.empty()) {
    return nullptr;
  }
  return {{"error", finding.error}, {"tolerance", finding.tolerance}, {"place", finding.place}};
}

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

Verifier::Verifier(const Job& job, const OpenDevice& device, const Dataset& data,
                   Progress& progress, Json& record)
    : job_(job), device_(device), data_(data), progress_(progress), record_(record) {}

void Verifier::open_oracle(bool on_device) {
  steps_.reset();
  if (on_device) {
    oracle_.emplace(device_, job_.helpers.device_reference);
  } else {
    oracle_.reset();
    oracle_.emplace(cpu_.emplace(job_.helpers.cpu, 0), job_.helpers.reference);
  }
}

void Verifier::run(const char* stage, const std::function<void()>& check) {
  const Stopwatch watch;
  const auto end = [&] {
    seconds_[stage] += watch.seconds();
    record();
  };
  try {
    try {
      check();
    } catch (const Error& error) {
      if (error.status() != BH_OUT_OF_MEMORY || cpu_ || job_.cell.device == "cpu" ||
          job_.cell.settings.ranks > 1) {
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
  } catch (const Wrong&) {
    end();
    throw;
  }
  oracle_->release_memory();
  end();
}

void Verifier::record() {
  Json seconds = seconds_;
  double total = 0;
  for (const auto& stage : seconds_) {
    total += stage.second;
  }
  Json& made = record_["verification"] = {{"oracle", "the fp64 reference"},
                                          {"oracle_device", cpu_ ? "cpu" : job_.cell.device},
                                          {"seconds", total},
                                          {"stage_seconds", seconds},
                                          {"inspected", findings_.inspected},
                                          {"groups_checked", findings_.groups_checked},
                                          {"error", findings_.error},
                                          {"group", to_json(findings_.group)},
                                          {"loss", to_json(findings_.loss)},
                                          {"output", to_json(findings_.output)},
                                          {"gradient", to_json(findings_.gradient)},
                                          {"statistics", to_json(findings_.statistics)},
                                          {"update", to_json(findings_.update)}};
  if (!findings_.inconclusive.empty()) {
    made["inconclusive"] = findings_.inconclusive;
    record_["verified"] = false;
  }
}

/// A plan that does not show its groups' results has them checked alone. One group is the whole
/// step.
void Verifier::check_plan(Trainer& trainer, const BatchPlan& plan) {
  const Executor& executor = trainer.executor();
  check_views(*oracle_, executor, plan);
  if (count_stages(executor, plan) < plan.plan.info().groups.size()) {
    GroupChecker groups(executor.backend(), *oracle_);
    groups.check_plan(plan.plan, progress_);
    findings_.groups_checked += groups.checked();
    findings_.group.consider(groups.worst());
    groups.worst().require();
  }
}

void Verifier::check_before_timing(Subject& subject) {
  progress_.update("verifying", 0, 0);
  timed_ = &subject;
  auto* trainer = dynamic_cast<Trainer*>(&subject);
  run("before_timing", [&] {
    if (!oracle_) {
      const bool served = serves(job_.helpers.device_reference, device_);
      open_oracle(served && (job_.cell.settings.oracle != "fp64" || job_.cell.device == "cpu"));
      if (trainer != nullptr && served) {
        trainer->keep_evidence(job_.helpers.device_reference);
      }
      audit_ = trainer == nullptr ? audit_framework(subject)
               : served           ? audit_evidence(*trainer)
                                  : nullptr;
    }
    if (trainer != nullptr) {
      check_plan(*trainer, trainer->executor().full_plan());
    }
    const bool is_slow = (cpu_ || job_.cell.device == "cpu") &&
                         count_macs(subject.network().graph) > most_quick_macs;
    steps_.emplace(subject, *oracle_, data_, findings_).check_first(is_slow);
  });
}

Stepper& Verifier::audited_steps() {
  return audit_ != nullptr ? static_cast<Stepper&>(*audit_) : *timed_;
}

void Verifier::check_after_timing() {
  progress_.update("verifying the timed steps", 0, 0);
  run("after_timing", [&] {
    if (audit_ != nullptr) {
      audit_->close();
    }
    if (!steps_) { // The oracle has moved to the CPU.
      steps_.emplace(*timed_, *oracle_, data_, findings_).check_first(true);
    }
    steps_->check_again("after timing");
    if (audit_ != nullptr) {
      audit_->check([&] { steps_->load_probe(); });
    }
  });
  audit_.reset(); // The subject may now be replaced.
  steps_.reset();
  record_["verified"] = findings_.inconclusive.empty();
}

void Verifier::check_before_training(Subject& learner, const TrainingSetup& setup) {
  progress_.update("verifying the plans for training", 0, 0);
  auto* trainer = dynamic_cast<Trainer*>(&learner);
  run("training", [&] {
    StepChecker steps(learner, *oracle_, data_, findings_);
    if (const Batches last = steps_of_epoch(learner).back(); last != learner.full_step()) {
      for (const std::int64_t batch :
           trainer != nullptr ? std::set(last.begin(), last.end()) : std::set<std::int64_t>()) {
        check_plan(*trainer, trainer->executor().plan(batch, Use::step, parts_of(last, batch)));
      }
      steps.check_short_step(last);
    }
    for (const std::int64_t batch : test_batch_sizes(learner, setup)) {
      if (trainer != nullptr) {
        check_plan(*trainer, trainer->executor().plan(batch, Use::evaluation));
      }
      steps.check_evaluation(batch, "in evaluation");
    }
  });
}

void Verifier::check_after_training(Subject& learner, const TrainingSetup& setup) {
  progress_.update("verifying after training", 0, 0);
  run("training", [&] {
    StepChecker steps(learner, *oracle_, data_, findings_);
    steps.check_again("after training");
    steps.check_evaluation(*test_batch_sizes(learner, setup).rbegin(),
                           "in evaluation after training");
  });
}

void Verifier::check_after_divergence(Subject& subject) {
  if (audit_ != nullptr || steps_) {
    check_after_timing();
  } else {
    run("training",
        [&] { StepChecker(subject, *oracle_, data_, findings_).check_again("after training"); });
  }
}

void Verifier::check_alone(const OpenBackend& backend, const CompiledPlan& plan,
                           std::int32_t node) {
  run("conv_layers", [&] {
    GroupChecker groups(backend, *oracle_);
    groups.check_nodes(plan, {node});
    findings_.group.consider(groups.worst());
    groups.worst().require();
  });
}

} // namespace bh::host
