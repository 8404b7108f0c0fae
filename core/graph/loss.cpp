#include "graph/network.hpp"

namespace bh::host {
namespace {

/// Returns the loss's tensor. Those of several outputs are told apart by `suffix`.
std::int32_t add_loss_node(Network& network, Loss loss, std::int32_t output,
                           const std::string& suffix) {
  Graph& graph = network.graph;
  const Shape shape = network.tensor(output).shape;
  const std::int32_t value = graph.add({"loss.value" + suffix, {}, BH_F32, BH_PLAIN, BH_OUTPUT});
  Node node{"loss", "sum", {output}, {value}};
  if (loss == Loss::mse) {
    node.op = "mean_squared_error";
    node.inputs.push_back(network.targets.emplace_back(
        graph.add({"loss.target" + suffix, shape, BH_F32, BH_ACTIVATION, BH_INPUT})));
  } else if (loss == Loss::cross_entropy) {
    const Shape pixels{shape.n, 1, shape.h, shape.w};
    network.labels = graph.add({"loss.labels", pixels, BH_I32, BH_PLAIN, BH_INPUT});
    network.correct = graph.add({"loss.correct", {}, BH_I32, BH_PLAIN, BH_OUTPUT});
    node = {"loss", "cross_entropy", {output, network.labels}, {value, network.correct}};
    if (network.labels_per_sample() > 1) {
      node.op = "spatial_cross_entropy";
      node.outputs.push_back(graph.add({"loss.lse", pixels, BH_F32, BH_PLAIN}));
    }
  }
  graph.nodes.push_back(std::move(node));
  return value;
}

} // namespace

Loss loss_named(const std::string& name) {
  return name == "sum" ? Loss::sum : name == "mse" ? Loss::mse : Loss::cross_entropy;
}

Network add_loss(Network network, Loss loss, double smoothing) {
  if (loss == Loss::cross_entropy) {
    network = keep_first_output(std::move(network));
  }
  for (const std::int32_t output : network.outputs) {
    const std::string suffix = network.outputs.size() > 1 ? "." + network.tensor(output).name : "";
    network.losses.push_back(add_loss_node(network, loss, output, suffix));
  }
  if (loss == Loss::cross_entropy && smoothing > 0) {
    network.graph.nodes.back().attributes["smoothing"] = {smoothing};
  }
  network.loss = network.losses[0];
  return network;
}

} // namespace bh::host
