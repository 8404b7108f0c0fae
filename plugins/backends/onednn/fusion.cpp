#include "backends/onednn/fusion.hpp"

#include "backends/onednn/products.hpp"

namespace bh::onednn {
namespace {

struct Eltwise {
  dnnl::algorithm algorithm;
  double alpha = 0;
  double beta = 0;
};

/// Empty unless the node is an activation that oneDNN has.
std::vector<Eltwise> eltwise_of(const Node& node) {
  using enum dnnl::algorithm;
  const auto number = [&](const char* name) {
    return node.attributes.contains(name) ? node.number(name) : 0;
  };
  std::map<std::string, std::vector<Eltwise>> known{
      {"affine", {{eltwise_linear, number("scale"), number("shift")}}},
      {"clip", {{eltwise_clip, number("min"), number("max")}}},
      {"elu", {{eltwise_elu, number("alpha")}, {eltwise_linear, number("scale")}}},
      {"gelu", {{number("approximate") != 0 ? eltwise_gelu_tanh : eltwise_gelu_erf}}},
      {"hard_sigmoid", {{eltwise_linear, number("alpha"), number("beta")}, {eltwise_clip, 0, 1}}},
      {"leaky_relu", {{eltwise_relu, number("negative_slope")}}},
      {"relu", {{eltwise_relu}}},
      {"sigmoid", {{eltwise_logistic}}},
      {"silu", {{eltwise_swish, 1}}},
      {"tanh", {{eltwise_tanh}}}};
#if DNNL_VERSION_MAJOR >= 3 || DNNL_VERSION_MINOR >= 3
  known["hard_swish"] = {{eltwise_hardswish, 1.0 / 6, 0.5}};
  known["mish"] = {{eltwise_mish}};
#endif
  return known[node.op];
}

class FusionFinder {
public:
  explicit FusionFinder(const Graph& graph)
      : graph_(graph), producers_(graph.producers()), consumers_(graph.consumers()),
        taken_(graph.nodes.size()) {}

  std::vector<Fusion> all() && {
    std::map<std::int32_t, Fusion> by_last_node;
    for (std::int32_t i = 0; i < std::ssize(graph_.nodes); ++i) {
      if (const Node& node = graph_.nodes[i];
          (node.op == "conv" || node.op == "linear") && is_native(node)) {
        const Fusion fusion = product(i);
        by_last_node[fusion.nodes.back()] = fusion;
      }
    }
    for (std::int32_t i = 0; i < std::ssize(graph_.nodes); ++i) {
      if (const Node& node = graph_.nodes[i]; !taken_[i]) {
        by_last_node[i] = {is_native_pool(node) ? Fusion::Kind::pool : Fusion::Kind::other,
                           &node,
                           {i},
                           node.outputs[0]};
      }
    }
    std::vector<Fusion> fusions;
    fusions.reserve(by_last_node.size());
    for (auto& entry : by_last_node) {
      fusions.push_back(std::move(entry.second));
    }
    return fusions;
  }

private:
  bool is_native(const Node& node) const {
    const bh_dtype dtype = graph_.input(node, 0).dtype;
    return (dtype == BH_F32 || (dtype == BH_BF16 && has_bf16_arithmetic())) &&
           graph_.output(node, 0).dtype == dtype && has_safe_sizes(graph_, node);
  }

  /// oneDNN has no argmax of our kind, and cannot tell padding from what lies beyond it.
  bool is_native_pool(const Node& node) const {
    if (node.op == "max_pool") {
      return is_native(node) && graph_.output(node, 1).role == BH_INTERNAL &&
             consumers_[node.outputs[1]].empty();
    }
    return node.op == "avg_pool" && is_native(node) && !node.attributes.contains("ceil_mode");
  }

  bool is_read_once(std::int32_t tensor) const {
    return graph_.tensors[tensor].role == BH_INTERNAL && consumers_[tensor].size() == 1;
  }

  void take(Fusion& fusion, std::int32_t node) {
    taken_[node] = true;
    fusion.nodes.push_back(node);
    fusion.result = graph_.nodes[node].outputs[0];
  }

  /// Takes the one node that reads the result so far, if it is `wanted`, and returns it.
  const Node* extend(Fusion& fusion, bool (*wanted)(const Node&)) {
    if (!is_read_once(fusion.result)) {
      return nullptr;
    }
    const std::int32_t index = consumers_[fusion.result][0];
    const Node& reader = graph_.nodes[index];
    const auto keeps_type = [&](std::int32_t tensor) {
      return graph_.tensors[tensor].kind != BH_ACTIVATION ||
             graph_.tensors[tensor].dtype == graph_.output(reader, 0).dtype;
    };
    if (taken_[index] || !wanted(reader) || !std::ranges::all_of(reader.inputs, keeps_type)) {
      return nullptr;
    }
    take(fusion, index);
    return &reader;
  }

  Fusion product(std::int32_t index) {
    const Node& node = graph_.nodes[index];
    Fusion fusion{.kind = Fusion::Kind::product,
                  .main = &node,
                  .weights = {node.inputs.begin() + 1, node.inputs.end()}};
    for (std::int32_t& weight : fusion.weights) {
      if (const std::int32_t maker = producers_[weight];
          is_read_once(weight) && graph_.nodes[maker].op == "cast") {
        take(fusion, maker);
        weight = graph_.nodes[maker].inputs[0];
      }
    }
    take(fusion, index);
    fusion.norm =
        extend(fusion, [](const Node& next) { return next.op == "batch_norm_inference"; });
    const std::int32_t term = fusion.result;
    if (const Node* add = extend(fusion, [](const Node& next) { return next.op == "add"; })) {
      fusion.residual = add->inputs[add->inputs[0] == term ? 1 : 0];
    }
    fusion.activation = extend(fusion, [](const Node& next) { return !eltwise_of(next).empty(); });
    std::ranges::sort(fusion.nodes);
    return fusion;
  }

  const Graph& graph_;
  std::vector<std::int32_t> producers_;
  std::vector<std::vector<std::int32_t>> consumers_;
  std::vector<bool> taken_;
};

} // namespace

std::vector<Fusion> find_fusions(const Graph& graph) { return FusionFinder(graph).all(); }

dnnl::post_ops post_ops_of(const Fusion& fusion) {
  dnnl::post_ops post_ops;
  if (fusion.residual >= 0) {
    post_ops.append_sum();
  }
  if (fusion.activation == nullptr) {
    return post_ops;
  }
  for (const Eltwise& step : eltwise_of(*fusion.activation)) {
    const auto alpha = static_cast<float>(step.alpha);
    const auto beta = static_cast<float>(step.beta);
#if DNNL_VERSION_MAJOR >= 3
    post_ops.append_eltwise(step.algorithm, alpha, beta);
#else
    post_ops.append_eltwise(1, step.algorithm, alpha, beta);
#endif
  }
  return post_ops;
}

} // namespace bh::onednn
