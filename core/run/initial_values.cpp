#include "run/initial_values.hpp"

#include <bench_host/random.hpp>

#include <set>

namespace bh::host {
namespace {

/// The layers that end a residual branch: of an add's two inputs, the one with more layers
/// behind it.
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
      const Node& last = graph.nodes[producers[deepest]];
      const std::int32_t before = last.op == "cast" ? producers[last.inputs[0]] : -1;
      layers.insert(before >= 0 ? graph.nodes[before].layer : last.layer);
    }
  }
  return layers;
}

/// Without batch norm, a positive mean in each filter keeps the ReLUs on and makes the terms of a
/// gradient agree in sign. The last layer favours its first class, so that all samples agree too.
void lean_positive(Values& filter, std::int64_t first, std::int64_t fan_in, bool last) {
#pragma omp parallel for if (filter.size() > 16384)
  for (std::int64_t i = 0; i < std::ssize(filter); ++i) {
    const double gain = !last ? 1 : first + i < fan_in ? 4 : 0;
    filter[i] = filter[i] / 2 + gain / static_cast<double>(fan_in);
  }
}

Values draw(const Network& network, const Variable& variable, const Initialiser& initialiser,
            std::uint64_t seed, std::int64_t first, std::int64_t count) {
  const Tensor& tensor = network.tensor(variable.tensor);
  if (variable.purpose <= Purpose::bias) {
    return (initialiser.normal ? normal_values : random_values)(
        random_key(seed, tensor.name.c_str()), count, initialiser.scale, first);
  }
  const bool one =
      variable.purpose == Purpose::gamma || variable.purpose == Purpose::running_variance;
  Values constant(count, one ? 1.0 : 0.0);
  return constant;
}

Values stored_values(const float* stored, const Shape& shape, std::int64_t first,
                     std::int64_t count) {
  const std::int64_t area = shape.h * shape.w;
  Values values(count);
  for (std::int64_t i = first; i < first + count; ++i) {
    const std::int64_t pixel = i / shape.c;
    values[i - first] = stored[(pixel / area * shape.c + i % shape.c) * area + pixel % area];
  }
  return values;
}

} // namespace

ValueSource default_values(const Network& network, std::uint64_t seed) {
  return [&network, seed](std::size_t i, std::int64_t first, std::int64_t count) {
    const Variable& variable = network.variables[i];
    return variable.stored != nullptr
               ? stored_values(variable.stored, network.tensor(variable.tensor).shape, first, count)
               : draw(network, variable, variable.initialiser, seed, first, count);
  };
}

ValueSource conditioned_values(const Network& network, std::uint64_t seed) {
  const bool normalised =
      std::ranges::count(network.variables, Purpose::gamma, &Variable::purpose) > 0;
  // The terms of a loss that is a sum must agree in sign, or it could be near zero by chance.
  const bool summed = std::ranges::count(network.graph.nodes, "sum", &Node::op) > 0;
  return [&network, seed, normalised, summed, ends = ends_of_branches(network.graph)](
             std::size_t i, std::int64_t first, std::int64_t count) {
    const Variable& variable = network.variables[i];
    Values values =
        draw(network, variable, {false, 1 / std::sqrt(variable.fan_in)}, seed, first, count);
    const bool last = variable.layer == network.variables.back().layer;
    const bool ends_branch = ends.contains(variable.layer);
    if (variable.purpose == Purpose::beta) {
      std::ranges::fill(values, ends_branch ? 0.0 : 3.0);
    } else if (variable.purpose == Purpose::gamma) {
      std::ranges::fill(values, ends_branch ? 0.2 : 1.0);
    } else if (variable.purpose == Purpose::bias && summed) {
      std::ranges::for_each(values, [](double& value) { value = std::abs(value); });
    } else if (variable.purpose == Purpose::weight && (!normalised || (summed && last))) {
      lean_positive(values, first, variable.fan_in, last && !summed);
      // Or each residual block would double its input.
      std::ranges::for_each(values, [&](double& value) { value *= ends_branch ? 0.2 : 1; });
    }
    return values;
  };
}

} // namespace bh::host
