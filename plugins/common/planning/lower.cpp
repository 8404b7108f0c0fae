// Which lowering a fusion gets, and what is refused whatever the op.
#include "common/planning/lower_attention.hpp"
#include "common/planning/rules.hpp"

#include <climits>

namespace bh::planning {
namespace {

Rules all_rules() {
  const std::vector<std::string> window{"stride", "pad", "dilation", "groups"};
  const Rule attention{lower_attention, {"heads", "scale", "causal"}};
  Rules table{{"conv", {lower_gemm, window}},
              {"conv_backward_data", {lower_gemm, window}},
              {"conv_backward_weights", {lower_wgrad, window}},
              {"conv_transpose", {lower_gemm, window}},
              {"conv_transpose_backward_data", {lower_gemm, window}},
              {"conv_transpose_backward_weights", {lower_wgrad, window}},
              {"linear", {lower_gemm}},
              {"linear_backward_data", {lower_gemm}},
              {"linear_backward_weights", {lower_wgrad}},
              {"attention", attention},
              {"attention_backward", attention},
              {"matmul", {lower_matmul, {"transpose_a", "transpose_b"}}},
              {"batch_norm", {lower_batch_norm, {"eps", "momentum"}}},
              {"batch_norm_inference", {lower_batch_norm, {"eps"}}},
              {"batch_norm_backward", {lower_batch_norm_backward}}};
  for (const auto family :
       {arithmetic_rules, elementwise_rules, indexing_rules, loss_rules, norm_rules, pool_rules}) {
    table.merge(family());
  }
  return table;
}

const Rules& rules() {
  static const Rules table = all_rules();
  return table;
}

void require_supported(const Graph& graph, const Node& node) {
  const auto rule = rules().find(node.op);
  if (rule == rules().end()) {
    node.refuse("this op is not supported");
  }
  node.refuse_attributes_beyond(rule->second.attributes);
  for (const std::int32_t index : tensors_of(node)) {
    const Tensor& tensor = graph.tensors[index];
    if (tensor.dtype == BH_F64) {
      node.refuse("fp64 is not supported");
    }
    if (tensor.shape.c > cuda::Reducer::max_channels) {
      node.refuse("more than " + std::to_string(cuda::Reducer::max_channels) + " channels");
    }
    if (tensor.dtype == BH_I32 && tensor.kind != BH_PLAIN) {
      node.refuse("int32 is supported only in tensors of the kind BH_PLAIN");
    }
    if (cuda::packs_of(tensor.shape) > INT_MAX) {
      node.refuse("a tensor has 2^34 elements or more, with its padding");
    }
    if (tensor.role == BH_GRADIENT && tensor.kind == BH_ACTIVATION) {
      node.refuse("only parameters' gradients can be added to");
    }
  }
}

} // namespace

Launch lower(Lowering& lowering, const Fusion& fusion) {
  for (const std::int32_t node : fusion.nodes()) {
    require_supported(lowering.graph, lowering.graph.nodes[node]);
  }
  if (lowering.views.contains(result_of(lowering.graph, fusion.anchor))) {
    return {[](const Call&) {}, {}, "view, no copy", 0, BH_GROUP_VIEW};
  }
  return fusion.pattern.empty()
             ? rules().at(lowering.graph.nodes[fusion.anchor].op).lower(lowering, fusion)
             : std::ranges::find(patterns, fusion.pattern, &Pattern::name)->lower(lowering, fusion);
}

} // namespace bh::planning
