// Each distinct convolution of a network, timed alone: unfused, and with nothing else running.
#pragma once

#include "measure/ceilings.hpp"

namespace bh::host {

/// One pass of the convolutions that share a shape.
struct ConvLayer {
  std::int32_t node = 0; ///< The first of them. It is not stored.
  int count = 0;
  std::string layer;
  std::string shape;
  std::string pass; ///< forward, dgrad or wgrad
  std::int64_t flops = 0;
  std::uint64_t bytes = 0; ///< Its operands and its result, once.
  std::string engine = {};
  double ms = 0;
  /// The longer of the times that its arithmetic and its bytes take at the ceilings.
  double floor_ms = 0;
  BH_FIELDS(layer, shape, pass, count, engine, flops, bytes, ms, floor_ms)
};

struct ConvLayers {
  Ceilings ceilings;
  std::vector<ConvLayer> rows;
  BH_FIELDS(ceilings, rows)
};

/// In the forward pass's order, with each shape's passes together. They are not timed yet.
std::vector<ConvLayer> distinct_convolutions(const Graph& graph);

/// Sets `engine` and `ms`.
void time_alone(const OpenBackend& backend, const CompiledPlan& plan, ConvLayer& layer);

/// Raises the ceilings to the fastest of the timed `layers`, and sets each `floor_ms` from them.
ConvLayers with_floors(std::vector<ConvLayer> layers, Ceilings ceilings);

} // namespace bh::host
