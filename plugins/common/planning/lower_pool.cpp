// Max and average pooling.
#include "common/planning/rules.hpp"

namespace bh::planning {
Launch lower_pool(Lowering& lowering, const Fusion& fusion) {
  const Graph& graph = lowering.graph;
  const Node& node = graph.nodes[fusion.anchor];
  const PoolGeometry geometry = pool_geometry(graph, node);
  constexpr std::int64_t min_area = 16; // One thread would take long over more.
  if (node.op.ends_with("avg_pool") && geometry.is_global() &&
      geometry.x.h * geometry.x.w >= min_area) {
    return reduction(lowering, node, 1 / static_cast<double>(geometry.x.h * geometry.x.w));
  }
  const bool forward = node.phase == BH_FORWARD;
  const auto& with_argmax = forward ? node.outputs : node.inputs;
  const std::int32_t from = node.inputs[0];
  const std::int32_t to = result_of(graph, fusion.nodes().back());
  const std::int32_t argmax = optional_tensor(with_argmax, 1);
  const std::int32_t mask = mask_of(lowering, fusion.node("relu_backward"));
  const auto run = [=](const Call& call) {
    (forward ? cuda::pool
             : cuda::pool_backward)({geometry, call.graph.tensors[from].dtype, call.at(from),
                                     call.at(to), call.at(argmax), call.at<std::uint8_t>(mask)},
                                    call.stream());
  };
  return {run, {from, to, argmax, mask}, node.op + " kernel"};
}

Rules pool_rules() {
  const Rule largest{lower_pool, {"kernel", "stride", "pad", "pad_end", "ceil_mode"}};
  Rule average = largest;
  average.attributes.emplace_back("count_pad");
  return {{"max_pool", largest},
          {"max_pool_backward", largest},
          {"avg_pool", average},
          {"avg_pool_backward", average},
          {"adaptive_max_pool", {lower_pool}},
          {"adaptive_max_pool_backward", {lower_pool}},
          {"adaptive_avg_pool", {lower_pool}},
          {"adaptive_avg_pool_backward", {lower_pool}}};
}

} // namespace bh::planning
