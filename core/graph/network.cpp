#include "graph/network.hpp"

#include <set>
#include <utility>

namespace bh::host {

Tensors fed_tensors(const Network& network) {
  Tensors fed;
  for (const Input& input : network.inputs) {
    if (input.type != Input::Type::image) {
      fed.push_back(input.tensor);
    }
  }
  if (network.labels >= 0 && !network.has_image_labels()) {
    fed.push_back(network.labels);
  }
  fed.insert(fed.end(), network.targets.begin(), network.targets.end());
  return fed;
}

Network keep_first_output(Network network) {
  if (network.outputs.size() == 1) {
    return network;
  }
  Graph whole = std::exchange(network.graph, {});
  std::set<std::int32_t> needed{network.input, network.output};
  for (auto node = whole.nodes.rbegin(); node != whole.nodes.rend(); ++node) {
    if (needed.contains(node->outputs[0])) {
      needed.insert(node->inputs.begin(), node->inputs.end());
      needed.insert(node->outputs.begin(), node->outputs.end());
    }
  }
  Tensors numbers(whole.tensors.size(), -1);
  for (const std::int32_t tensor : needed) {
    numbers[tensor] = network.graph.add(whole.tensors[tensor]);
  }
  const auto renumber = [&](std::int32_t& tensor) { tensor = numbers[tensor]; };
  for (Node& node : whole.nodes) {
    if (needed.contains(node.outputs[0])) {
      std::ranges::for_each(node.inputs, renumber);
      std::ranges::for_each(node.outputs, renumber);
      network.graph.nodes.push_back(std::move(node));
    }
  }
  const auto keep_needed = [&]<class Holder>(std::vector<Holder>& holders) {
    std::ranges::for_each(holders, renumber, &Holder::tensor);
    std::erase_if(holders, [](const Holder& holder) { return holder.tensor < 0; });
  };
  keep_needed(network.variables);
  keep_needed(network.inputs);
  renumber(network.output);
  network.outputs = {network.output};
  return network;
}

std::int64_t count_parameters(const Network& network) {
  return sum_of(network.variables, [&](const Variable& variable) {
    return variable.trainable() ? network.tensor(variable.tensor).shape.elements() : 0;
  });
}

} // namespace bh::host
