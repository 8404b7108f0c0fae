// One layer of a network as a graph of its own, to be timed alone.
#pragma once

#include "graph/network.hpp"

namespace bh::host {

/// Layers that give one op the same shapes and attributes.
struct OpShape {
  std::string text; ///< It differs from that of the other shapes.
  Names layers = {};
};

/// In the order of the forward pass. `op` names a layer's definition or one of its nodes.
std::vector<OpShape> distinct_shapes(const Graph& graph, const std::string& op);

/// Of a forward node, such as "768x1x197", or "64>128 56x56 k3 s2 p1" for a convolution.
std::string shape_text(const Graph& graph, const Node& node);

/// The gradients that a layer's backward nodes compute.
enum class Gradients : std::uint8_t {
  none,
  as_in_training, ///< None for an input of the network.
  all
};

/// The nodes of one layer of a forward network, in their types but without AMP's casts, and then
/// their backward nodes. The gradient of the layer's result is an input.
Graph cut_layer(const Network& network, const std::string& layer, Gradients gradients);

/// "forward" or "backward"; for the backward nodes of a convolution or a linear layer, "dgrad" or
/// "wgrad". The bias's gradient is part of wgrad.
std::string pass_name(const Node& node);

} // namespace bh::host
