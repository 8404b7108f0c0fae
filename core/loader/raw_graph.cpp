#include "loader/raw_graph.hpp"

namespace bh::host {

bh_tensor raw_tensor(const Tensor& tensor) {
  const Shape& s = tensor.shape;
  return {sizeof(bh_tensor),   tensor.dtype,         tensor.kind,   tensor.role,
          tensor.name.c_str(), {s.n, s.c, s.h, s.w}, tensor.layout, tensor.spare};
}

RawGraph::RawGraph(const Graph& graph) {
  std::ranges::transform(graph.tensors, std::back_inserter(tensors_), raw_tensor);
  for (const Node& node : graph.nodes) {
    auto& attributes = attributes_.emplace_back();
    for (const auto& [name, values] : node.attributes) {
      attributes.push_back({name.c_str(), values.data(), values.size()});
    }
    nodes_.push_back({sizeof(bh_node), node.phase, node.layer.c_str(), node.op.c_str(),
                      node.inputs.data(), node.outputs.data(), attributes.data(),
                      static_cast<std::uint32_t>(node.inputs.size()),
                      static_cast<std::uint32_t>(node.outputs.size()), attributes.size()});
  }
  raw_ = {sizeof raw_, static_cast<std::uint32_t>(tensors_.size()), tensors_.data(), nodes_.data(),
          nodes_.size()};
}

} // namespace bh::host
