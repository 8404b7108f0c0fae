// Each distinct convolution of a network, timed alone: nothing fused, nothing beside it.
#pragma once

#include "measure/ceilings.hpp"

namespace bh::host {

/// One pass of the convolutions that share a shape.
struct ConvLayer {
  std::int32_t node; ///< The first of them.
  int count = 0;
  std::string layer;
  std::string shape;
  std::string pass; ///< forward, dgrad or wgrad
  std::int64_t flops = 0;
  std::uint64_t bytes = 0; ///< Its operands and its result, once.
  std::string engine = {};
  double ms = 0;

  /// The longer of the times that its arithmetic and its bytes take at the ceilings.
  double floor_ms(const Ceilings& ceilings) const;
};

/// In the forward pass's order, with each shape's passes together. They are not timed yet.
std::vector<ConvLayer> distinct_convolutions(const Graph& graph);

/// Sets `engine` and `ms`.
void time_alone(const OpenBackend& backend, const CompiledPlan& plan, ConvLayer& layer);

} // namespace bh::host
