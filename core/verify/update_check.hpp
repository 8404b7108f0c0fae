// Compares an optimizer's step with its rule, applied in fp64 to the gradients that the step had.
#pragma once

#include "verify/trial.hpp"

namespace bh::host {

class UpdateChecker {
public:
  /// `sgd`, `adam` and `adamw` are held to the host's own rules, and others to their plugin's.
  UpdateChecker(const StepRunner& runner, Oracle& oracle);

  /// Follows StepRunner::reset_history.
  void reset_history() { states_.clear(); }
  /// After each step that was not skipped. `before` is the state that it began with. The error is
  /// that of the worst weight, as a multiple of what rounding explains.
  Finding check(const Trial& trial, const bh_step_state& before, const Arrays& results);
  /// Whether the steps so far had gradients, and yet moved no weight.
  bool is_idle() const { return had_gradients_ && !moved_; }

private:
  /// The rule's state for one variable, and the same under gradients that are a little larger.
  struct State {
    Values exact;
    Values perturbed;
  };

  Values sample(const Array& array);
  Finding check_variable(std::size_t index, const Trial& trial, const bh_step_state& state,
                         const Array& gradient);
  Finding check_copy(std::size_t index, const Array& master);

  const StepRunner& runner_;
  Oracle& oracle_;
  std::function<void(const bh_rule_step&)> rule_;
  std::uint64_t state_per_weight_;
  bool elementwise_ = true; // So a sample of a large tensor will do.
  std::map<std::size_t, State> states_;
  bool had_gradients_ = false;
  bool moved_ = false;
};

} // namespace bh::host
