// Holds the very steps that are timed, graph replay included, to the oracle.
#pragma once

#include "run/trainer.hpp"
#include "verify/update_check.hpp"

#include <optional>

namespace bh::host {

/// Its checks add to `findings`, throw Wrong at a fault, and leave the subject to be restarted.
/// Each takes weights and batches that the subject has not seen.
class StepChecker {
public:
  /// Unless it `inspects`, it looks at a step's results alone, as it must with a framework.
  StepChecker(Subject& subject, Oracle& oracle, const Dataset& data, Findings& findings,
              bool inspects = true);

  /// All that there is to a full step: its results, its update and its overflow flag.
  void check_first();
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
  struct Experience {
    double loss_scale = 0;
    Noise noise;
  };

  Trial next_trial(const StepGraphs& graphs, ProbeKind kind);
  void load(const Trial& trial, bool poisons);
  Arrays results_of(const Trial& trial);
  bool overflowed(const Trial& trial, const Arrays& results, bool skipped);
  Arrays run(Trial& trial, ProbeKind kind, Findings& findings);
  void check_joined(const Trial& trial, const Evidence::Row& at_the_end) const;
  bool inspect_groups(const Trial& trial, const Arrays& results, Outcome& outcome);
  void judge_results(const Trial& trial, ProbeKind kind, const Arrays& results, Outcome& outcome);
  Outcome attempt(const StepGraphs& graphs, ProbeKind kind);
  Outcome check(const StepGraphs& graphs, ProbeKind kind);
  void check_conclusively(const StepGraphs& graphs);
  void measure_error();
  void check_first_overflow();
  void check_overflow();
  void start_over();

  Subject& subject_;
  Trainer* trainer_; // The same, or null for a framework.
  Oracle& oracle_;
  const Dataset& data_;
  Findings& findings_;
  StepGraphs full_;
  bool inspects_;
  UpdateChecker updates_;
  ProbeKind error_kind_; // That of Findings::error.
  ProbeKind best_kind_ = ProbeKind::live;
  std::map<std::pair<const StepGraphs*, ProbeKind>, Experience> experience_;
  std::uint64_t trials_ = 0;
  std::uint64_t steps_ = 0;
  Arrays piled_; // The last trial's gradients, where they pile up.
  std::string when_;
};

} // namespace bh::host
