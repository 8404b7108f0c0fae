#include "graph/op_graph.hpp"

#include "graph/subgraph.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bh::host {
namespace {

std::string brief_pair(Pair pair) {
  return pair.h == pair.w ? std::to_string(pair.h) : fmt::format("{}x{}", pair.h, pair.w);
}

std::string brief_sample(const Shape& shape) {
  return shape.h * shape.w == 1 ? std::to_string(shape.c)
                                : fmt::format("{}x{}x{}", shape.c, shape.h, shape.w);
}

std::string convolution_text(const Graph& graph, const Node& conv) {
  const Shape& x = graph.input(conv, 0).shape;
  const Shape& filter = graph.input(conv, 1).shape;
  std::string text = fmt::format("{}>{} {}x{} k{}", x.c, graph.output(conv, 0).shape.c, x.h, x.w,
                                 brief_pair({filter.h, filter.w}));
  for (const auto& [name, usual] : {std::pair{"stride", 1}, {"pad", 0}, {"dilation", 1}}) {
    if (const Pair pair = conv.pair(name); pair.h != usual || pair.w != usual) {
      text += fmt::format(" {}{}", name[0], brief_pair(pair));
    }
  }
  if (conv.attributes.contains("groups")) {
    text += fmt::format(" g{:g}", conv.number("groups"));
  }
  return conv.inputs.size() > 2 ? text + " +b" : text;
}

/// Equal for nodes that do the same work.
std::string work_key(const Graph& graph, const Node& node) {
  Attributes attributes = node.attributes;
  attributes.erase("seed");
  std::string key = fmt::format("{}{}", node.op, attributes);
  for (const Tensors* tensors : {&node.inputs, &node.outputs}) {
    for (const std::int32_t tensor : *tensors) {
      key += fmt::format(" {}", to_string(graph.tensors[tensor].shape));
    }
  }
  return key;
}

Subgraph nodes_without_casts(const Graph& graph, const std::string& layer) {
  std::set<std::int32_t> nodes;
  for (std::int32_t i = 0; i < std::ssize(graph.nodes); ++i) {
    if (graph.nodes[i].layer == layer && graph.nodes[i].op != "cast") {
      nodes.insert(i);
    }
  }
  return extract(graph, Wiring(graph), nodes);
}

/// Whether training needs the gradient of a tensor that a layer reads.
bool has_gradient(const Network& network, std::int32_t tensor, Gradients gradients) {
  const auto variable = std::ranges::find(network.variables, tensor, &Variable::tensor);
  if (variable != network.variables.end()) {
    return variable->trainable();
  }
  return is_real(network.tensor(tensor).dtype) &&
         (gradients == Gradients::all || network.tensor(tensor).role != BH_INPUT);
}

} // namespace

std::vector<OpShape> distinct_shapes(const Graph& graph, const std::string& op) {
  std::vector<OpShape> shapes;
  std::map<std::string, std::size_t> places; // By work.
  std::set<std::string> layers;
  for (const Node& node : graph.nodes) {
    if (node.phase != BH_FORWARD || (node.op != op && def_of(node).name != op) ||
        !layers.insert(node.layer).second) {
      continue;
    }
    const auto [place, fresh] = places.try_emplace(work_key(graph, node), shapes.size());
    if (fresh) {
      const std::string text = shape_text(graph, node);
      const bool taken = std::ranges::count(shapes, text, &OpShape::text) != 0;
      shapes.push_back({taken ? fmt::format("{} ({})", text, node.layer) : text});
    }
    shapes[place->second].layers.push_back(node.layer);
  }
  return shapes;
}

std::string shape_text(const Graph& graph, const Node& node) {
  if (node.op == "conv" || node.op == "conv_transpose") {
    return convolution_text(graph, node);
  }
  Names samples;
  for (const std::int32_t input : node.inputs) {
    if (const Tensor& tensor = graph.tensors[input];
        samples.empty() || tensor.kind == BH_ACTIVATION) {
      add_once(samples, brief_sample(tensor.shape));
    }
  }
  const std::string result = brief_sample(graph.output(node, 0).shape);
  return fmt::format("{}{}", fmt::join(samples, " "), result == samples[0] ? "" : ">" + result);
}

Graph cut_layer(const Network& network, const std::string& layer, Gradients gradients) {
  const Subgraph forward = nodes_without_casts(network.graph, layer);
  if (gradients == Gradients::none) {
    return forward.graph;
  }
  // add_backward differentiates by all variables but by one input only, so each operand becomes a
  // variable. The loss and the stand-in for an input are cut away again.
  Network alone;
  alone.graph = forward.graph;
  alone.output = alone.graph.nodes.back().outputs[0];
  alone.outputs = {alone.output};
  for (std::int32_t i = 0; i < std::ssize(forward.origins); ++i) {
    if (alone.tensor(i).role == BH_INPUT && has_gradient(network, forward.origins[i], gradients)) {
      Variable& operand = alone.variables.emplace_back();
      operand.tensor = i;
      operand.gradient_dtype = alone.tensor(i).dtype;
    }
  }
  alone.input = alone.graph.add({});
  Graph graph = add_backward(add_loss(std::move(alone), Loss::sum), 1).graph;
  for (Tensor& tensor : graph.tensors) {
    if (tensor.role == BH_GRADIENT && tensor.kind == BH_ACTIVATION) {
      tensor.role = BH_OUTPUT;
    }
  }
  return nodes_without_casts(graph, layer).graph;
}

std::string pass_name(const Node& node) {
  return node.phase == BH_FORWARD                                               ? "forward"
         : node.op.ends_with("_backward_data")                                  ? "dgrad"
         : node.op.ends_with("_backward_weights") || node.op == "bias_backward" ? "wgrad"
                                                                                : "backward";
}

} // namespace bh::host
