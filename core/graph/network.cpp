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

} // namespace bh::host
