#include "graph/network.hpp"

namespace bh::host {

Network add_loss(Network network, Loss loss) {
  Graph& graph = network.graph;
  network.loss = graph.add({"loss.value", {}, BH_F32, BH_PLAIN, BH_OUTPUT});
  if (loss == Loss::sum) {
    graph.nodes.push_back({"loss", "sum", {network.output}, {network.loss}});
    return network;
  }
  const Shape per_sample{network.tensor(network.output).shape.n};
  network.labels = graph.add({"loss.labels", per_sample, BH_I32, BH_PLAIN, BH_INPUT});
  network.correct = graph.add({"loss.correct", {}, BH_I32, BH_PLAIN, BH_OUTPUT});
  graph.nodes.push_back(
      {"loss", "cross_entropy", {network.output, network.labels}, {network.loss, network.correct}});
  return network;
}

std::int64_t count_parameters(const Network& network) {
  std::int64_t count = 0;
  for (const Variable& variable : network.variables) {
    count += variable.trainable() ? network.tensor(variable.tensor).shape.elements() : 0;
  }
  return count;
}

std::int64_t count_macs(const Graph& graph, const Node& node) {
  if (!node.op.starts_with("conv") && !node.op.starts_with("linear")) {
    return 0;
  }
  const Tensor& y = node.phase == BH_FORWARD ? graph.output(node, 0) : graph.input(node, 0);
  const Tensor& filter =
      node.op.ends_with("_weights") ? graph.output(node, 0) : graph.input(node, 1);
  return y.shape.pixels() * filter.shape.elements();
}

std::int64_t count_macs(const Graph& graph) {
  std::int64_t count = 0;
  for (const Node& node : graph.nodes) {
    count += count_macs(graph, node);
  }
  return count;
}

} // namespace bh::host
