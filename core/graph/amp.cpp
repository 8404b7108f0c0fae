#include "graph/network.hpp"

#include <functional>

namespace bh::host {
namespace {

bool runs_in_half(const Node& node) { return def_of(node).amp == AmpClass::half; }

void retype_variables(Network& network, const AmpPolicy& policy, bh_dtype wide, bool updated) {
  const auto readers = network.graph.consumers();
  for (Variable& variable : network.variables) {
    const auto any_reader = [&](auto test) {
      return std::ranges::any_of(readers[variable.tensor], [&](std::int32_t node) {
        return test(network.graph.nodes[node]);
      });
    };
    // At O1 the update writes a half copy, if that is all that anything reads.
    const bool stays_wide =
        policy.level == 1
            ? !updated || !variable.trainable() || any_reader(std::not_fn(runs_in_half))
            : policy.level < 3 &&
                  any_reader([](const Node& node) { return def_of(node).fp32_variables; });
    const bh_dtype dtype = stays_wide ? wide : policy.dtype;
    network.graph.tensors[variable.tensor].dtype = dtype;
    variable.has_master = updated && variable.trainable() && is_half(dtype) && policy.level < 3;
    variable.master_starts_rounded = variable.has_master && policy.level == 2;
    variable.gradient_dtype = policy.level == 1 ? wide : dtype;
  }
}

/// O1 leaves an input in fp32. Where every reader would cast it, the input pipeline does.
bh_dtype input_dtype(const Network& network, std::int32_t input, const AmpPolicy& policy) {
  const auto readers = network.graph.consumers()[input];
  const auto casts = [&](std::int32_t node) { return runs_in_half(network.graph.nodes[node]); };
  return policy.level != 1 || std::ranges::all_of(readers, casts) ? policy.dtype : BH_F32;
}

bh_dtype node_dtype(const Graph& graph, const Node& node, const AmpPolicy& policy, bh_dtype wide) {
  const AmpClass amp = def_of(node).amp;
  if (amp == AmpClass::half) {
    return policy.dtype;
  }
  if (amp == AmpClass::fp32 || (amp == AmpClass::fp32_at_o1 && policy.level == 1)) {
    return wide;
  }
  const auto is_wide = [&](std::int32_t index) {
    const Tensor& tensor = graph.tensors[index];
    return tensor.dtype == wide && (tensor.kind == BH_ACTIVATION || !def_of(node).fp32_variables);
  };
  return std::ranges::any_of(node.inputs, is_wide) ? wide : policy.dtype;
}

} // namespace

Network apply_amp(Network network, const AmpPolicy& policy, bool updated) {
  Graph& graph = network.graph;
  const bh_dtype wide = policy.level == 0 ? policy.dtype : BH_F32;
  retype_variables(network, policy, wide, updated);
  for (const Input& input : network.inputs) {
    if (Tensor& tensor = graph.tensors[input.tensor]; is_real(tensor.dtype)) {
      tensor.dtype = input_dtype(network, input.tensor, policy);
    }
  }

  std::vector<Node> nodes;
  std::map<std::int32_t, std::int32_t> casts;
  for (Node node : graph.nodes) {
    const bh_dtype dtype = node_dtype(graph, node, policy, wide);
    for (std::int32_t& input : node.inputs) {
      const Tensor source = graph.tensors[input];
      if ((source.kind != BH_ACTIVATION && !runs_in_half(node)) || source.dtype == dtype ||
          !is_real(source.dtype)) {
        continue;
      }
      if (!casts.contains(input)) {
        const std::string name = source.name + "." + dtype_name(dtype);
        casts[input] = graph.add({name, source.shape, dtype, source.kind});
        nodes.push_back(
            {source.kind == BH_ACTIVATION ? name : node.layer, "cast", {input}, {casts[input]}});
      }
      input = casts[input];
    }
    for (const std::int32_t index : node.outputs) {
      if (Tensor& output = graph.tensors[index]; is_real(output.dtype) && output.role != BH_STATE) {
        output.dtype = output.kind == BH_ACTIVATION ? dtype : wide;
      }
    }
    nodes.push_back(std::move(node));
  }
  graph.nodes = std::move(nodes);
  return network;
}

} // namespace bh::host
