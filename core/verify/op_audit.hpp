// The checks of an op that is timed alone. docs/single_ops.md describes them.
#pragma once

#include "step/op_runner.hpp"
#include "verify/verifier.hpp"

namespace bh::host {

/// Gives the runner random inputs that suit its op.
void load_op_inputs(OpRunner& runner, Oracle& oracle, std::uint64_t seed);

/// Wraps a runner while it is timed. All but `result` throw VerificationError at a fault.
class OpAudit final : public Stepper {
public:
  OpAudit(OpRunner& runner, Oracle& oracle, const std::string& oracle_device, std::uint64_t seed);

  /// What the checks have found so far, a failed one included.
  const Verification& result() const { return result_; }

  /// Holds an even and an odd step to the oracle, and leaves their inputs loaded.
  void check_before_timing();
  /// Holds the evidence of each step to that of one of those two.
  Burst run_burst(std::int64_t lead_in, const std::vector<std::int64_t>& counts) override;
  /// Holds a step on new inputs to the oracle. Only this makes the cell verified.
  void check_after_timing();

private:
  /// A pass's evidence in a step that was right.
  struct Expected {
    Evidence::Row row;
    std::vector<double> allowed; ///< By column: how far another step's may lie from it.
  };

  struct Outcome {
    bool passed = true;
    bool certain = false;
    Finding fault = {};
  };

  void check_steps(const char* stage, int count, const std::string& when);
  Outcome check_step();
  Outcome check_pass(std::size_t index, const Arrays& inputs);
  void require_expected(std::size_t pass, std::uint64_t step, const Evidence::Row& row) const;

  OpRunner& runner_;
  Oracle& oracle_;
  std::uint64_t seed_;
  Verification result_;
  std::vector<std::array<Expected, 2>> expected_; // By pass: in even and in odd steps.
  std::uint64_t first_timed_ = 0;
};

} // namespace bh::host
