// d / sqrt(mean(d * d) + eps), where d is x - mean(x) for layer norm, and x for RMS norm.
#include "importers/onnx/patterns/patterns.hpp"

#include <algorithm>

namespace bh::importer {
namespace {

/// A tensor to a power.
struct Raised {
  std::string base;
  double exponent = 1;
};

Raised as_power(const Translation& graph, const std::string& name) {
  Raised raised{name};
  while (const Node* node = graph.producer(raised.base)) {
    const Names& in = node->inputs;
    if (node->op == "Sqrt" || node->op == "Reciprocal") {
      raised = {in.at(0), raised.exponent * (node->op == "Sqrt" ? 0.5 : -1)};
    } else if (node->op == "Div" && graph.number(in.at(0)) == 1) {
      raised = {in.at(1), -raised.exponent};
    } else if (node->op == "Pow" && graph.number(in.at(1)) &&
               std::abs(*graph.number(in[1])) == 0.5) {
      raised = {in[0], raised.exponent * *graph.number(in[1])};
    } else {
      break;
    }
  }
  return raised;
}

bool are_same(const Translation& graph, const std::string& a, const std::string& b) {
  return graph.activation(a) != nullptr && graph.at(a).activation == graph.at(b).activation;
}

struct Average {
  std::string of;
  Dims dims;
};

std::optional<Average> as_average(const Translation& graph, const std::string& name) {
  const Node* node = graph.producer(name, "ReduceMean");
  if (node == nullptr || graph.activation(name) == nullptr) {
    return std::nullopt;
  }
  const Sizes before = graph.at(node->inputs[0]).dims();
  const Sizes after = graph.at(name).dims();
  if (before.size() != after.size() || before == after) {
    return std::nullopt;
  }
  Dims dims = dim_range(0, before.size());
  std::erase_if(dims, [&](std::size_t dim) { return before[dim] == after[dim]; });
  return Average{node->inputs[0], dims};
}

bool is_square(const Translation& graph, const std::string& name, const std::string& root) {
  const Node* node = graph.producer(name);
  return node != nullptr && node->inputs.size() == 2 && are_same(graph, node->inputs[0], root) &&
         ((node->op == "Pow" && graph.number(node->inputs[1]) == 2) ||
          (node->op == "Mul" && are_same(graph, node->inputs[1], root)));
}

/// `spread` must be mean(d * d) + eps.
std::optional<Activation> norm_of(const Translation& graph, const std::string& d,
                                  const std::string& spread) {
  const Node* sum = graph.producer(spread, "Add");
  if (sum == nullptr) {
    return std::nullopt;
  }
  const std::size_t place = graph.number(sum->inputs.at(1)) ? 1 : 0;
  const auto eps = graph.number(sum->inputs[place]);
  const auto variance = as_average(graph, sum->inputs[1 - place]);
  if (!eps || *eps < 1e-30 || *eps > 1 || !variance || !is_square(graph, variance->of, d)) {
    return std::nullopt;
  }
  const Arguments arguments{{"eps", *eps}, {"affine", false}};
  if (const Node* difference = graph.producer(d, "Sub");
      difference != nullptr && difference->attributes.empty()) {
    const std::string& x = difference->inputs[0];
    const auto mean = as_average(graph, difference->inputs[1]);
    if (mean && mean->dims == variance->dims && are_same(graph, mean->of, x)) {
      return over_dims(*graph.activation(x), mean->dims, "layer_norm", arguments);
    }
  }
  return over_dims(*graph.activation(d), variance->dims, "rms_norm", arguments);
}

} // namespace

std::optional<Activation> recognise_norm(Translation& graph, const Node& node) {
  if ((node.op != "Div" && node.op != "Mul") || !node.attributes.empty() ||
      graph.activation(node.outputs[0]) == nullptr) {
    return std::nullopt;
  }
  for (std::size_t i = node.op == "Div" ? 1 : 0; i < 2; ++i) {
    const Raised factor = as_power(graph, node.inputs[i]);
    if (factor.exponent == (node.op == "Div" ? 0.5 : -0.5)) {
      const auto y = norm_of(graph, node.inputs[1 - i], factor.base);
      return y ? std::optional(expanded(*y, graph.at(node.outputs[0]).dims())) : std::nullopt;
    }
  }
  return std::nullopt;
}

} // namespace bh::importer
