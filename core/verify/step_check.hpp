// Checks whole steps: chooses the trials that a runner gets, and compares their results.
#pragma once

#include "verify/trial_runner.hpp"

namespace bh::host {

/// Its checks add to `findings`, throw VerificationError at a fault, and leave the runner to be
/// restarted. Each takes weights and batches that the runner has not seen.
class StepChecker {
public:
  /// Unless it `inspects`, it looks at a step's results alone, as it must with a framework.
  StepChecker(StepRunner& runner, Oracle& oracle, const Dataset& data, Findings& findings,
              bool inspects = true);

  /// Checks a full step: its results, its update and its overflow flag. If the
  /// oracle's time is short, the groups of a step that looks right can be left to `check_again`.
  void check_first(bool briefly = false);
  /// `when` ends the place of a fault, such as "after timing".
  void check_again(const std::string& when);
  /// An epoch's last step, which is smaller.
  void check_short_step(const Batches& batches);
  void check_evaluation(std::int64_t batch, const std::string& when);

  /// Loads weights at which gradients are quiet, and a loss scale that suits them.
  void load_probe();

private:
  struct Outcome {
    bool passed = true;
    bool certain = false;
    bool inspected = false; ///< And the step gave what its groups did.
    Finding fault = {};
    Findings findings = {};
    std::set<std::int32_t> inconclusive = {};
  };

  /// What is kept from one trial of a kind to the next.
  struct TrialHistory {
    double loss_scale = 0;
    Noise noise;
  };

  Trial next_trial(const StepGraphs& graphs, ProbeKind kind);
  StepOutcome run(Trial& trial, ProbeKind kind);
  bool inspect_groups(const Trial& trial, const Arrays& results, Outcome& outcome);
  void check_results(const Trial& trial, ProbeKind kind, StepOutcome step, Outcome& outcome);
  Outcome attempt(const StepGraphs& graphs, ProbeKind kind);
  Outcome check(const StepGraphs& graphs, ProbeKind kind);
  void check_conclusively(const StepGraphs& graphs);
  void require_update(const Finding& update);
  Arrays measure_error(Trial& trial);
  bool check_briefly();
  void reset_history();

  StepRunner& runner_;
  Oracle& oracle_;
  const Dataset& data_;
  Findings& findings_;
  StepGraphs full_;
  TrialRunner trial_runner_;
  bool inspects_ = false;
  ProbeKind error_kind_; // That of Findings::error.
  ProbeKind best_kind_;  // The one with the tightest results so far.
  std::map<std::pair<const StepGraphs*, ProbeKind>, TrialHistory> history_;
  std::uint64_t trials_ = 0;
  Arrays accumulated_; // An earlier trial's gradients, where they accumulate.
  std::string when_;
};

} // namespace bh::host
