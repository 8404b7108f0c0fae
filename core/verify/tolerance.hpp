// Compares results with the exact ones, within tolerances measured from simulated rounding.
// docs/verification.md gives the rules and their reasons.
#pragma once

#include "loader/communicator.hpp"
#include "verify/evaluator.hpp"
#include "verify/finding.hpp"

namespace bh::host {

/// A right backend may be this many times as far off as the worst draw of rounding.
inline constexpr double noise_allowance = 4;

/// What rounding was seen to do to one tensor.
struct Rounding {
  double size = 0; ///< Of the exact tensor. Like the next, a root mean square.
  double most_error = 0;
  double most_element_error = 0; ///< As bh_comparison's `worst`.
  double gain_squares = 0;       ///< Summed over the draws.
  int draws = 0;
};

/// By tensor.
using Noise = std::map<std::int32_t, Rounding>;

struct ToleranceReport {
  std::map<std::int32_t, Finding> findings = {}; ///< By tensor, without their places.
  /// Of those that failed, the one that is computed first; or -1.
  std::int32_t fault = -1;
  /// No ReLU or maximum that rounding tipped the other way can explain the fault.
  bool certain = false;
  /// They passed, but rounding leaves too little of them to tell.
  std::set<std::int32_t> inconclusive = {};
  double error =
      0; ///< The median of the filters' gradients' relative errors, or else the output's.
  Arrays exact = {};
};

/// Gives the oracle's values of all the results.
using Computation = std::function<Arrays(Arithmetic)>;

struct ToleranceOptions {
  /// Without it, only the least tolerances count.
  bool measures_noise = true;
  /// Any finite result that rounding swamps passes. The caller must then report `inconclusive`.
  bool excuses_swamped = false;
  /// Receives the measured noise. Entries from similar values save measuring again.
  Noise* noise = nullptr;
  /// For a tensor whose samples have much in common: the size of what differs between them.
  std::map<std::int32_t, double> spreads = {};
  /// All of these ranks compare together, and compute alike.
  const Communicator* comm = &Communicator::alone();
};

ToleranceReport check_tolerances(const Evaluator& evaluator, const Arrays& actual,
                                 const Computation& compute, const ToleranceOptions& options = {});

/// Rounding can send a ReLU or a maximum the other way, and move a gradient by a whole term. So
/// `attempt` is repeated on new values, until it has failed three times or passed more often than
/// failed. Returns the first failure, or else the last pass.
template <class Attempt> auto until_decided(Attempt attempt) {
  constexpr int most_failures = 3;
  auto first = attempt();
  if (first.passed || first.certain) {
    return first;
  }
  for (int failures = 1, passes = 0; failures < most_failures;) {
    auto next = attempt();
    ++(next.passed ? passes : failures);
    if (next.certain || passes > failures) {
      return next;
    }
  }
  return first;
}

} // namespace bh::host
