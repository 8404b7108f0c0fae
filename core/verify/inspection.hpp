// Runs the plans that are timed one group at a time, and looks at what each group leaves.
#pragma once

#include "step/trainer.hpp"
#include "verify/trial.hpp"

namespace bh::host {

struct Inspection {
  Findings findings;
  Finding fault = {}; ///< If it did not pass, nothing later was looked at.
  bool certain = false;
  bool conclusive = true;
  Arrays results = {}; ///< As Trial::compute gives them, but for this rank alone.
};

/// In how many pieces the plan can be checked: one for each group, if it shows all that they pass
/// to each other.
std::size_t count_stages(const Executor& executor, const BatchPlan& plan);

/// Compares each group with the oracle, on the inputs that it really had. The trial must be loaded,
/// and the gradients be as `write_mode` needs them.
Inspection inspect(Executor& executor, const Trial& trial, std::int32_t write_mode);

/// Throws VerificationError if a group claims to be a view, and writes something.
void check_views(Oracle& oracle, const Executor& executor, const BatchPlan& plan);

/// Fills the workspace with NaNs, so that what is read without being written shows.
void poison_workspace(const Executor& executor);

/// The one of `findings` that a tensor belongs to.
Finding& finding_for(Findings& findings, const Network& network, std::int32_t tensor);

} // namespace bh::host
