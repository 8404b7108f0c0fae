#pragma once

#include "measure/speedup.hpp"

#include <set>

namespace bh::host {

/// A cell's timed samples, round by round.
struct Samples {
  std::vector<double> ms = {};             ///< Per step.
  std::set<std::size_t> skipping = {};     ///< Those that hold a skipped update, and did less work.
  std::vector<std::size_t> per_round = {}; ///< How many each round has.

  bool every_one_skips() const { return skipping.size() == ms.size(); }
  /// Of those without a skipped update, if there are any.
  double median() const;
  /// Each round's median, since the samples of one round are not independent.
  Rounds rounds() const;
  /// Without those in which every sample skipped an update.
  Rounds valid_rounds() const;
};

} // namespace bh::host
