// Runs trials as the very steps that are timed, graph replay included, and checks what needs no
// oracle: the update, the overflow flag, and that all work has ended with the step.
#pragma once

#include "step/trainer.hpp"
#include "verify/update_check.hpp"

namespace bh::host {

struct StepOutcome {
  Arrays results;
  Finding update;
  /// Gradients that overflowed at the least loss scale, as they may in a right backend.
  std::set<std::int32_t> out_of_range = {};
};

/// It throws VerificationError at any fault but the update's.
class TrialRunner {
public:
  TrialRunner(StepRunner& runner, Oracle& oracle)
      : runner_(runner), trainer_(dynamic_cast<Trainer*>(&runner)), oracle_(oracle),
        updates_(runner, oracle) {}

  /// The runner, or null if that is a framework.
  Trainer* trainer() const { return trainer_; }
  std::uint64_t steps() const { return steps_; }

  void reset_history();
  /// If it `poisons`, the gradients hold what the step must clear or overwrite.
  void load(const Trial& trial, bool poisons = false);
  /// Lowers the trial's loss scale while the step overflows. `position` is move_in_schedule's.
  StepOutcome run(Trial& trial, std::optional<std::uint64_t> position = {});
  /// Makes a trainer's last update once more, as if its gradients were another size.
  Finding update_again(Trial trial, const Arrays& results);
  /// For a recipe that is not plain: the update in each part of each schedule, and clipping.
  void check_recipe(Trial trial);
  /// Of all the steps so far.
  void require_movement() const;

  /// Whether it is the plan, and not the host, that has to find an overflow.
  bool plan_sets_overflow() const;
  /// Such a plan may look at only some gradients. So the scale rises until the first overflows.
  void check_first_overflow(Trial trial);
  /// A step with an infinite gradient must be skipped.
  void check_overflow();

private:
  bool may_skip() const { return runner_.updates() && runner_.scale_is_dynamic(); }
  Arrays results_of(const Trial& trial);
  bool overflowed(const Trial& trial, const Arrays& results, bool skipped);
  std::set<std::int32_t> out_of_range(Trial trial, const Arrays& results) const;
  void check_joined(const Trial& trial, const Evidence::Row& at_the_end) const;

  StepRunner& runner_;
  Trainer* trainer_;
  Oracle& oracle_;
  UpdateChecker updates_;
  std::uint64_t steps_ = 0;
};

} // namespace bh::host
