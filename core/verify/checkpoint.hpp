#pragma once

#include "step/trainer.hpp"

namespace bh::host {

/// A copy of all that a step's results depend on, for a trainer that keeps evidence.
class Checkpoint {
public:
  explicit Checkpoint(Trainer& trainer);

  /// Overwrites the copy with the current state.
  void save();
  /// Runs the step of that number from here. A `draw` above 0 first moves the weights by about a
  /// rounding, so that all that follows rounds another way.
  Evidence::Row run(std::uint64_t step, int draw = 0);

private:
  void copy(const bh_span& span, void* from, void* to, double noise, std::uint64_t key) const;

  Trainer& trainer_;
  std::vector<bh_span> spans_;
  std::size_t weight_spans_; // They come first, and gradients that accumulate after them.
  std::vector<Buffer> copies_;
  bh_step_state state_{};
};

} // namespace bh::host
