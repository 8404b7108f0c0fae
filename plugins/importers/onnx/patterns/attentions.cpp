// softmax(scale * q k + masks) v. The nodes in between need no layers of their own, so that a mask
// may be made in any way that can be evaluated.
#include "importers/onnx/ops/attention.hpp"
#include "importers/onnx/patterns/patterns.hpp"

#include <algorithm>

namespace bh::importer {
namespace {

/// The nodes from the scores' product to the softmax, each with the place of the scores among its
/// inputs.
using Path = std::vector<std::pair<const Node*, std::size_t>>;

bool is_score_product(const Translation& graph, const Node& node) {
  return node.op == "MatMul" && graph.activation(node.outputs[0]) != nullptr &&
         graph.at(node.inputs[0]).dims().size() >= 2 &&
         graph.activation(node.inputs[1]) != nullptr &&
         graph.activation(node.inputs[1])->rank() >= 2;
}

std::optional<Path> path_to(const Translation& graph, const std::string& name, int depth = 0) {
  static const std::map<std::string, Dims> places{
      {"Mul", {0, 1}}, {"Div", {0}}, {"Add", {0, 1}}, {"Where", {2, 1}}, {"Reshape", {0}}};
  const Node* node = graph.producer(name);
  if (node != nullptr && is_score_product(graph, *node)) {
    return Path{{node, 0}};
  }
  if (node == nullptr || depth == 8 || !places.contains(node->op) ||
      (node->op != "Reshape" && !node->attributes.empty())) {
    return std::nullopt;
  }
  for (const std::size_t place : places.at(node->op)) {
    if (auto path = path_to(graph, node->inputs.at(place), depth + 1)) {
      path->emplace_back(node, place);
      return path;
    }
  }
  return std::nullopt;
}

bool has_same_matrices(const Sizes& a, const Sizes& b) {
  return a.size() >= 2 && b.size() >= 2 && std::equal(a.end() - 2, a.end(), b.end() - 2);
}

struct Scores {
  View view;
  double scale = 1;
  Masking masking = {};
  bool is_masked = false;
};

/// Returns whether the node is one that the layer can stand for.
bool follow_scores(Translation& graph, const Node& node, std::size_t place, Scores& scores) {
  const Activation* result = graph.activation(node.outputs[0]);
  if (node.op == "Reshape") {
    const bool fits = result != nullptr && has_same_matrices(result->dims(), scores.view.dims());
    scores.view = fits ? result->view : scores.view;
    return fits;
  }
  if (result != nullptr && result->dims() != scores.view.dims()) {
    return false;
  }
  const std::string& other = node.inputs.at(node.op == "Where" ? 3 - place : 1 - place);
  if (node.op == "Mul" || node.op == "Div") {
    const double number = graph.number(other).value_or(0);
    const double factor = node.op == "Mul" ? number : 1 / number;
    scores.scale *= factor;
    // Much less would bring hidden keys back.
    return number > 0 && (!scores.is_masked || factor >= 1.0 / 16);
  }
  using Use = MaskTerm::Use;
  MaskTerm term{other};
  if (node.op == "Where") {
    term = {node.inputs[0], place == 2 ? Use::hides_where_true : Use::hides_where_false};
  }
  scores.is_masked = true;
  return (node.op != "Where" || hides(graph.number(other).value_or(0))) &&
         add_masking(graph, term, scores.view, scores.masking);
}

/// Behind reshapes, and the Where by which PyTorch clears the rows of queries that see no key.
const Node* softmax_behind(const Translation& graph, const std::string& name) {
  const Node* node = graph.producer(name);
  if (node != nullptr && node->op == "Reshape" && graph.activation(name) != nullptr &&
      has_same_matrices(graph.at(name).dims(), graph.at(node->inputs[0]).dims())) {
    return softmax_behind(graph, node->inputs[0]);
  }
  if (node != nullptr && node->op == "Where" && graph.number(node->inputs.at(1)) == 0) {
    const Node* test = graph.producer(node->inputs[0], "IsNaN");
    return test != nullptr && test->inputs == Names{node->inputs.at(2)}
               ? graph.producer(node->inputs[2], "Softmax")
               : nullptr;
  }
  return node != nullptr && node->op == "Softmax" ? node : nullptr;
}

bool is_over_keys(const Translation& graph, const Node& softmax, std::size_t rank) {
  const auto axis = softmax.attributes.find("axis");
  const std::int64_t fallback = graph.file.opset < 13 ? 1 : -1;
  return place_of(axis != softmax.attributes.end() ? axis->second.integers.at(0) : fallback,
                  rank) == rank - 1;
}

Activation operand_of(Translation& graph, const Node& node, std::size_t i) {
  const Value& value = graph.at(node.inputs.at(i));
  require(value.activation || value.constant, "on anything but a tensor");
  return value.activation ? *value.activation : lifted(graph.layers, *value.constant);
}

} // namespace

std::optional<Activation> recognise_attention(Translation& graph, const Node& node) {
  const Node* softmax = node.op == "MatMul" ? softmax_behind(graph, node.inputs.at(0)) : nullptr;
  const auto path = softmax != nullptr ? path_to(graph, softmax->inputs.at(0)) : std::nullopt;
  if (!path || graph.activation(node.inputs.at(1)) == nullptr) {
    return std::nullopt;
  }
  const Node& product = *path->front().first;
  const Activation raw = *graph.activation(product.outputs[0]);
  Scores scores{raw.view};
  for (auto step = path->begin() + 1; step != path->end(); ++step) {
    if (!follow_scores(graph, *step->first, step->second, scores)) {
      return std::nullopt;
    }
  }
  const Activation* weights = graph.activation(node.inputs[0]);
  const Sizes dims = weights != nullptr ? weights->dims() : scores.view.dims();
  const Activation v = *graph.activation(node.inputs[1]);
  if (!is_over_keys(graph, *softmax, scores.view.rank()) || v.rank() < 2) {
    return std::nullopt;
  }
  // q and k take the leading dimensions that the weights have when they meet v.
  std::array<Activation, 3> qkv{operand_of(graph, product, 0), operand_of(graph, product, 1), v};
  for (const std::size_t i : {0, 1}) {
    const Sizes own = qkv[i].dims();
    const Sizes matrix(own.end() - 2, own.end());
    qkv[i] =
        expanded(qkv[i], followed_by(picked(raw.dims(), dim_range(0, raw.rank() - 2)), matrix));
    qkv[i] = reshaped(qkv[i], followed_by({dims.begin(), dims.end() - 2}, matrix));
  }
  Dims order = dim_range(0, dims.size());
  std::swap(order[order.size() - 2], order.back());
  qkv[1] = transposed(qkv[1], order);
  return fused_attention(qkv, scores.scale, scores.masking);
}

} // namespace bh::importer
