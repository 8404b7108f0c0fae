// Nodes whose operands all have one shape: casts, activations, add and dropout.
#include "common/cuda/arithmetic.hpp"
#include "common/planning/order.hpp"
#include "common/planning/rules.hpp"

namespace bh::planning {
namespace {

void cast(const Node& node, const Call& call) {
  const Tensor& from = call.graph.input(node, 0);
  cuda::convert(
      {call.at(node.inputs[0]), static_cast<std::uint64_t>(from.layout.extent), from.dtype},
      call.destination(node.outputs[0]), call.stream());
}

/// A parameter that serves as an operand has the layout of the activation that it is cast to.
Launch lower_cast(Lowering& lowering, const Fusion& fusion) {
  const Node& node = lowering.graph.nodes[fusion.anchor];
  const Tensor& from = lowering.graph.input(node, 0);
  const Tensor& to = lowering.graph.output(node, 0);
  if (!is_real(from.dtype) || !is_real(to.dtype) || !same_layout(from.layout, to.layout)) {
    node.refuse("it takes only floats, of kinds that are padded alike");
  }
  Launch launch = single(cast)(lowering, fusion);
  launch.overlap = casts_parameter(lowering.graph, fusion) ? Overlap::early : Overlap::none;
  return launch;
}

void relu(const Node& node, const Call& call) {
  cuda::relu(first_rows(node, call), call.at(node.inputs[0]), call.at(node.outputs[0]),
             call.stream());
}

void relu_backward(const Node& node, const Call& call) {
  cuda::relu_backward(first_rows(node, call), call.at(node.inputs[0]), call.at(node.inputs[1]),
                      call.at(node.outputs[0]), call.stream());
}

/// Reads the mask of a ReLU or a clip if there is one, so that no activation need be kept for it.
template <auto Unmasked> Launch lower_masked(Lowering& lowering, const Fusion& fusion) {
  Launch launch = single(Unmasked)(lowering, fusion);
  const Node& node = lowering.graph.nodes[fusion.anchor];
  if (const auto found = lowering.masks.find(fusion.anchor); found != lowering.masks.end()) {
    launch.tensors[1] = found->second;
    launch.run = [node, mask = found->second](const Call& call) {
      cuda::apply_mask(first_rows(node, call), call.at(node.inputs[0]), call.at<std::uint8_t>(mask),
                       call.at(node.outputs[0]), call.stream());
    };
  }
  return launch;
}

void activation(const Node& node, const Call& call) {
  cuda::activation(first_rows(node, call), Activation(node),
                   call.at(node.inputs.size() > 1 ? node.inputs[0] : -1),
                   call.at(node.inputs.back()), call.at(node.outputs[0]), call.stream());
}

/// The terms of a shared filter's gradient have rows of padding, which must come out as zeros too.
void add(const Node& node, const Call& call) {
  cuda::Rows rows = first_rows(node, call);
  rows.count = call.graph.input(node, 0).layout.extent / cuda::padded(rows.channels);
  cuda::add(rows, call.at(node.inputs[0]), call.at(node.inputs[1]), call.at(node.outputs[0]),
            call.stream());
}

Launch lower_add(Lowering& lowering, const Fusion& fusion) {
  const auto is_view = [&](std::int32_t tensor) { return lowering.views.contains(tensor); };
  return std::ranges::any_of(lowering.graph.nodes[fusion.anchor].inputs, is_view)
             ? lower_arithmetic(lowering, fusion)
             : single(add)(lowering, fusion);
}

void dropout(const Node& node, const Call& call) {
  cuda::dropout(first_rows(node, call), call.graph.input(node, 0).shape.n, DropoutRule(node),
                call.state, call.at(node.inputs[0]), call.at(node.outputs[0]), call.stream());
}

} // namespace

std::int32_t add_mask(Lowering& lowering, const Fusion& fusion) {
  const std::int32_t fused = fusion.relu_or_activation();
  if (fused < 0) {
    return -1;
  }
  const Node& node = lowering.graph.nodes[fused];
  const std::vector<std::int32_t> readers =
      backward_nodes(lowering.graph, lowering.consumers, fused);
  if (readers.empty() || (node.op != "relu" && node.op != "clip")) {
    return -1;
  }
  const std::int32_t masked = result_of(lowering.graph, std::max(fused, fusion.node("pool")));
  const Shape bytes{rows_of(lowering.graph.tensors[masked]).packs()};
  const std::int32_t mask = lowering.graph.add(
      {node.layer + ".mask", bytes, BH_U8, BH_PLAIN, BH_INTERNAL, channels_last(bytes)});
  for (const std::int32_t reader : readers) {
    lowering.masks[reader] = mask;
  }
  return mask;
}

Rules elementwise_rules() {
  Rules table{{"cast", {lower_cast}},
              {"relu", {single(relu)}},
              {"relu_backward", {lower_masked<relu_backward>}},
              {"add", {lower_add}},
              {"dropout", {single(dropout), {"p", "seed"}}}};
  for (const auto& [op, entry] : Activation::ops()) {
    table[op] = table[op + "_backward"] = {single(activation), entry.attributes};
  }
  table["clip_backward"].lower = lower_masked<activation>;
  return table;
}

} // namespace bh::planning
