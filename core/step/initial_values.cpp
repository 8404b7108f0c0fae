#include "step/initial_values.hpp"

#include "base/summary.hpp"
#include "graph/subgraph.hpp"

#include <bench_host/random.hpp>

namespace bh::host {
namespace {

/// The layers whose input has been through an activation, which takes half of its power.
std::set<std::string> readers_of_activations(const Graph& graph) {
  std::vector<bool> activated(graph.tensors.size());
  std::set<std::string> layers;
  for (const Node& node : graph.nodes) {
    const bool multiplies = applies_filter(graph, node);
    if (multiplies && activated[node.inputs[0]]) {
      layers.insert(node.layer);
    }
    activated[node.outputs[0]] = has_trait(node, Trait::rectifies) ||
                                 (!multiplies && node.op != "add" && activated[node.inputs[0]]);
  }
  return layers;
}

double deviation_of(const Values& values) {
  return standard_deviation({values.begin(), values.end()});
}

Values draw(const Network& network, const Variable& variable, const Initialiser& initialiser,
            std::uint64_t seed, std::int64_t first, std::int64_t count) {
  if (initialiser.kind == Initialiser::Kind::constant) {
    return Values(count, initialiser.scale);
  }
  const std::uint64_t key = random_key(seed, network.tensor(variable.tensor).name.c_str());
  const Shape& shape = network.tensor(variable.tensor).shape;
  const double divisor = initialiser.kind == Initialiser::Kind::unit_std
                             ? deviation_of(random_values(key, shape.elements(), initialiser.scale))
                             : 1;
  Values values = (initialiser.kind == Initialiser::Kind::normal ? normal_values : random_values)(
      key, count, initialiser.scale / divisor, first);
  if (initialiser.kind == Initialiser::Kind::dirac) {
    const std::int64_t row = shape.c * shape.h * shape.w;
    const std::int64_t centre = (shape.h / 2 * shape.w + shape.w / 2) * shape.c;
    for (std::int64_t i = first; i < std::min(first + count, shape.c * row); ++i) {
      values[i - first] = i % row == centre + i / row ? 1 : 0;
    }
  }
  return values;
}

Values stored_values(const float* stored, const Shape& shape, std::int64_t first,
                     std::int64_t count) {
  Values values(count);
  for (std::int64_t i = first; i < first + count; ++i) {
    values[i - first] = stored[place_in_nchw(shape, i)];
  }
  return values;
}

} // namespace

std::set<std::string> ends_of_branches(const Graph& graph) {
  const auto producers = graph.producers();
  std::vector<int> depth(graph.tensors.size(), 0);
  std::set<std::string> layers;
  for (const Node& node : graph.nodes) {
    if (node.phase != BH_FORWARD) {
      continue;
    }
    const std::int32_t deepest =
        *std::ranges::max_element(node.inputs, {}, [&](auto input) { return depth[input]; });
    // Casts do not count, so that every AMP level picks the same layers.
    depth[node.outputs[0]] = depth[deepest] + (node.op == "cast" ? 0 : 1);
    if (node.op == "add" && producers[deepest] >= 0) {
      layers.insert(source_node(graph, producers, deepest)->layer);
    }
  }
  return layers;
}

ValueSource default_values(const Network& network, std::uint64_t seed) {
  return [&network, seed](std::size_t i, std::int64_t first, std::int64_t count) {
    const Variable& variable = network.variables[i];
    return variable.stored != nullptr
               ? stored_values(variable.stored, network.tensor(variable.tensor).shape, first, count)
               : draw(network, variable, variable.initialiser, seed, first, count);
  };
}

// He's initialisation keeps the activations' size, and what differs between samples with it. A
// residual branch is small, or each block would double its input.
ValueSource inference_values(const Network& network, std::uint64_t seed) {
  return [&network, seed, ends = ends_of_branches(network.graph),
          doubled = readers_of_activations(network.graph)](std::size_t i, std::int64_t first,
                                                           std::int64_t count) {
    const Variable& variable = network.variables[i];
    if (variable.stored != nullptr &&
        (!variable.trainable() || variable.purpose == Purpose::operand)) {
      return default_values(network, seed)(i, first, count);
    }
    const double gain = ends.contains(variable.layer) ? 0.2 : 1;
    const double power = variable.purpose != Purpose::weight ? 1
                         : doubled.contains(variable.layer)  ? 6
                                                             : 3;
    Initialiser initialiser = variable.initialiser;
    if (variable.is_weight_or_bias()) {
      initialiser = {Initialiser::Kind::uniform,
                     gain * std::sqrt(power / static_cast<double>(variable.fan_in))};
    } else if (variable.purpose == Purpose::gamma || variable.purpose == Purpose::beta) {
      initialiser.scale = variable.purpose == Purpose::gamma ? gain : gain / 16;
    }
    return draw(network, variable, initialiser, seed, first, count);
  };
}

} // namespace bh::host
