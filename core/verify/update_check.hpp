// Compares an optimizer's step with its rule, applied in fp64 to the gradients that the step had.
#pragma once

#include "verify/trial.hpp"
#include "verify/update_muon.hpp"

namespace bh::host {

class UpdateChecker {
public:
  /// The shipped optimizers are held to the host's own rules, and others to their plugin's. The
  /// rates and the clipping are always the host's own.
  UpdateChecker(const StepRunner& runner, Oracle& oracle);

  /// Follows StepRunner::reset_history.
  void reset_history() { states_.clear(); }
  /// After each step that was not skipped. `before` is the state that it began with. The error is
  /// that of the worst weight, as a multiple of what rounding explains.
  Finding check(const Trial& trial, const bh_step_state& before, const Arrays& results);
  /// Of all the parameters' gradients in `results`, with their loss scale.
  double gradient_norm(const Trial& trial, const Arrays& results) const;
  /// Whether the steps so far had gradients, and yet moved no weight.
  bool is_idle() const { return had_gradients_ && !moved_; }

private:
  /// A group's.
  struct Rule {
    std::function<void(const bh_rule_step&)> apply;
    std::uint64_t state_per_weight;
    bool elementwise; ///< So a sample of a large tensor will do.
    double slack;     ///< As a share of the update.
    std::optional<MuonRule> muon = {};
  };

  /// What one step does to one group.
  struct GroupStep {
    const Rule& rule;
    std::uint64_t updates;
    double rate;
    double gradient_gain; ///< It unscales and clips.
  };

  /// The rule's state for one variable, and the same under gradients that are a little larger.
  struct State {
    Values exact;
    Values perturbed;
  };

  struct Change;

  Values sample(const Array& array, const Rule& rule);
  Finding check_variable(std::size_t index, const Trial& trial, const GroupStep& step,
                         const Array& gradient);
  Finding compare_elements(const Change& change, State& state) const;
  static Finding compare_matrices(const Change& change, State& state);
  Finding check_copy(std::size_t index, const Array& master);
  Finding check_frozen(std::size_t index, const Trial& trial);

  const StepRunner& runner_;
  Oracle& oracle_;
  std::vector<Rule> rules_;
  std::map<std::size_t, State> states_;
  bool had_gradients_ = false;
  bool moved_ = false;
};

} // namespace bh::host
