// There are many ways to spell each of these functions, so they are known by their values.
#include "importers/onnx/ops/rules.hpp"
#include "importers/onnx/patterns/patterns.hpp"
#include "importers/onnx/tensors/arithmetic.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace bh::importer {
namespace {

/// The layer computes x times `factor(x)`.
struct Gate {
  const char* kind;
  Arguments arguments;
  double (*factor)(double);
};

const std::vector<Gate>& gates() {
  static const std::vector<Gate> all{
      {"gelu", {}, [](double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }},
      {"gelu",
       {{"approximate", "tanh"}},
       [](double x) {
         return (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
       }},
      {"silu", {}, [](double x) { return 1 / (1 + std::exp(-x)); }},
      {"mish", {}, [](double x) { return std::tanh(std::log1p(std::exp(x))); }},
      {"hard_swish", {}, [](double x) { return std::clamp(x / 6 + 0.5, 0.0, 1.0); }}};
  return all;
}

/// Densely where the functions bend, and then so far out that a clip shows. The largest is last.
std::vector<double> gate_arguments() {
  std::vector<double> all;
  for (int i = -64; i <= 64; ++i) {
    all.push_back(i / 8.0);
  }
  for (int exponent = 4; exponent <= 24; ++exponent) {
    all.insert(all.end(), {-std::ldexp(1, exponent), std::ldexp(1, exponent)});
  }
  return all;
}

/// The activations that `name` is computed from, if element by element and with single numbers.
std::optional<Names> pointwise_sources(const Translation& graph, const std::string& name) {
  const auto found = graph.producers.find(name);
  const Rule* rule = found != graph.producers.end() ? find_rule(found->second->op) : nullptr;
  if (rule == nullptr || !rule->is_pointwise || rule->fold == nullptr) {
    return std::nullopt;
  }
  Names sources = found->second->inputs;
  sources.resize(std::min(sources.size(), rule->inputs_by_value));
  std::erase_if(sources, [&](const std::string& one) { return one.empty() || graph.number(one); });
  const bool all_computed = std::ranges::all_of(sources, [&](const std::string& one) {
    return graph.activation(one) != nullptr && graph.at(one).type() == Type::real;
  });
  return all_computed ? std::optional(sources) : std::nullopt;
}

bool is_function_of(const Translation& graph, const std::string& name, const std::string& base,
                    int depth = 0) {
  if (name == base) {
    return true;
  }
  const auto sources = depth < 12 ? pointwise_sources(graph, name) : std::nullopt;
  return sources && std::ranges::all_of(*sources, [&](const std::string& source) {
           return is_function_of(graph, source, base, depth + 1);
         });
}

std::optional<Activation> gate_of(Translation& graph, const std::string& name,
                                  const std::string& base) {
  static const std::vector<double> points = gate_arguments();
  const std::vector<double> results =
      evaluate(graph, name, {{base, Constant({std::ssize(points)}, points, Type::real)}}).values();
  const double scale = results.back() / points.back();
  for (const Gate& gate : gates()) {
    const auto is_near = [&](double x, double y) {
      return std::abs(y / scale - x * gate.factor(x)) <= 2e-6 * std::max(std::abs(x), 1.0);
    };
    if (std::ranges::equal(points, results, is_near)) {
      const Activation y = graph.activation(base)->then(gate.kind, gate.arguments);
      return expanded(affine(y, scale, 0), graph.at(name).dims());
    }
  }
  return std::nullopt;
}

} // namespace

std::optional<Activation> recognise_gate(Translation& graph, const Node& node) {
  const std::string& name = node.outputs[0];
  if (node.op != "Mul" || graph.activation(name) == nullptr) {
    return std::nullopt;
  }
  Names candidates = pointwise_sources(graph, name).value_or(Names());
  if (candidates.size() != 2) {
    return std::nullopt;
  }
  // x lies on every path, so following the first operands finds it.
  for (int depth = 0; depth < 12 && !candidates.empty(); ++depth) {
    const std::string base = candidates[0];
    if (is_function_of(graph, name, base)) {
      if (auto found = gate_of(graph, name, base)) {
        return found;
      }
    }
    candidates = pointwise_sources(graph, base).value_or(Names());
  }
  return std::nullopt;
}

} // namespace bh::importer
