// A max pool whose input a plan hides. Rounding decides between nearly equal values there, so its
// argmax cannot be held to the oracle's. It is held to the values that it points at instead.
#pragma once

#include "verify/finding.hpp"
#include "verify/oracle.hpp"

namespace bh::host {

class PoolSelection {
public:
  /// `shown` has both of the pool's results.
  PoolSelection(Oracle& oracle, const Graph& graph, const Node& pool, const Arrays& shown);

  /// In place of the hidden input: each maximum added at the place that its argmax names. That is
  /// positive where the input is, wherever a gradient can arrive.
  Array shown_input() const { return oracle_.convert(unpooled(maxima_), BH_F32); }
  /// Puts the oracle's results in the same form.
  void restate(Arrays& computed) const;
  /// It fails if an argmax names padding, or no place in its window.
  Finding check_range() const;

private:
  Array unpooled(const Array& pooled) const;

  Oracle& oracle_;
  const Node& pool_;
  Shape input_shape_;
  Array maxima_;
  Array argmax_;
  Array counts_; // For each element of the input, the windows that select it.
};

} // namespace bh::host
