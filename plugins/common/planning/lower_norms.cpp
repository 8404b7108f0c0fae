// Layer, RMS and group norm, and softmax. Batch norm has its fusions, and a file of its own.
#include "common/cuda/norms.hpp"
#include "common/planning/rules.hpp"

namespace bh::planning {
namespace {

cuda::Norm norm_operands(const Node& node, const Call& call) {
  const bool forward = !node.op.ends_with("_backward");
  const bool centres = !node.op.starts_with("rms_norm");
  // The saved statistics follow y among the outputs, or dy and x among the inputs.
  const std::int32_t* saved = forward ? &node.outputs[1] : &node.inputs[2];
  const std::int32_t gamma = optional_tensor(node.inputs, forward ? 1 : centres ? 4 : 3);
  const auto gradient = [&](std::size_t i) {
    return !forward && i < node.outputs.size() ? call.destination(node.outputs[i])
                                               : cuda::Destination();
  };
  return {.shape = call.graph.input(node, 0).shape,
          .dtype = call.graph.input(node, 0).dtype,
          .groups =
              node.attributes.contains("groups") ? static_cast<int>(node.number("groups")) : 0,
          .eps = forward ? static_cast<float>(node.number("eps")) : 0,
          .x = call.at(node.inputs[forward ? 0 : 1]),
          .dy = call.at(forward ? -1 : node.inputs[0]),
          .result = call.at(node.outputs[0]),
          .mean = call.at<float>(centres ? saved[0] : -1),
          .invstd = call.at<float>(saved[centres ? 1 : 0]),
          .parameter_dtype = gamma >= 0 ? call.graph.tensors[gamma].dtype : BH_F32,
          .gamma = call.at(gamma),
          .beta = call.at(forward ? optional_tensor(node.inputs, 2) : -1),
          .dgamma = gradient(1),
          .dbeta = gradient(2)};
}

Launch lower_group_norm(Lowering& lowering, const Fusion& fusion) {
  const Node& node = lowering.graph.nodes[fusion.anchor];
  const auto run = [=, reducer = lowering.reducer](const Call& call) {
    cuda::group_norm(norm_operands(node, call), call.with_scratch(reducer), call.stream());
  };
  return {run, tensors_of(node), node.op + " kernels",
          cuda::group_norm_scratch_bytes(lowering.graph.input(node, 0).shape, lowering.reducer)};
}

void softmax(const Node& node, const Call& call) {
  cuda::softmax(first_rows(node, call), node.op.starts_with("log_"), call.at(node.inputs[0]),
                call.at(node.outputs[0]), call.stream());
}

void softmax_backward(const Node& node, const Call& call) {
  cuda::softmax_backward(first_rows(node, call), node.op.starts_with("log_"),
                         call.at(node.inputs[0]), call.at(node.inputs[1]), call.at(node.outputs[0]),
                         call.stream());
}

} // namespace

/// Either direction. The fusion's "add" comes before the forward pass, and after the backward pass.
Launch lower_row_norm(Lowering& lowering, const Fusion& fusion) {
  const Graph& graph = lowering.graph;
  const Node& node = graph.nodes[fusion.anchor];
  const bool forward = !node.op.ends_with("_backward");
  const std::int32_t add = fusion.node("add");
  const std::int32_t sum = forward ? result_of(graph, add) : -1;
  const std::int32_t term = sum >= 0 ? graph.nodes[add].inputs[0] : node.inputs[forward ? 0 : 1];
  const std::int32_t x = source_of(lowering, term);
  const std::int32_t dy = source_of(lowering, forward ? -1 : node.inputs[0]);
  const std::int32_t addend =
      source_of(lowering, other_term(graph, add, forward ? term : node.outputs[0]));
  const ResultTensors results(lowering, fusion,
                              forward ? fusion.anchor : fusion.node_or_anchor("add"));
  const auto run = [=, reducer = lowering.reducer](const Call& call) {
    const cuda::Results to = results.at(call);
    cuda::RowNorm args{norm_operands(node, call),
                       call.typed(x).dtype,
                       call.typed(dy).dtype,
                       call.typed(addend),
                       call.at(sum),
                       to.narrow,
                       to.narrow_dtype};
    args.x = call.at(x);
    args.dy = call.at(dy);
    args.result = to.data;
    if (forward) {
      cuda::layer_norm(args, call.stream());
    } else {
      cuda::layer_norm_backward(args, call.with_scratch(reducer), call.stream());
    }
  };
  Launch launch{
      run,
      {x, dy, addend, sum, results.stored, results.narrow},
      node.op + (forward ? " kernel" : " kernels"),
      forward ? 0
              : cuda::layer_norm_scratch_bytes(rows_of(graph.input(node, 0)), lowering.reducer)};
  launch.tensors.insert(launch.tensors.end(), node.inputs.begin() + (forward ? 1 : 2),
                        node.inputs.end());
  launch.tensors.insert(launch.tensors.end(), node.outputs.begin() + 1, node.outputs.end());
  if (forward) {
    launch.reuses = {{results.narrow, addend}, {results.narrow, x}};
  } else {
    launch.reuses = {{results.stored, addend}, {results.stored, x}, {results.narrow, dy}};
  }
  return launch;
}

Rules norm_rules() {
  return {{"layer_norm", {lower_row_norm, {"eps"}}},
          {"layer_norm_backward", {lower_row_norm}},
          {"rms_norm", {lower_row_norm, {"eps"}}},
          {"rms_norm_backward", {lower_row_norm}},
          {"group_norm", {lower_group_norm, {"eps", "groups"}}},
          {"group_norm_backward", {lower_group_norm, {"groups"}}},
          {"softmax", {single(softmax)}},
          {"softmax_backward", {single(softmax_backward)}},
          {"log_softmax", {single(softmax)}},
          {"log_softmax_backward", {single(softmax_backward)}}};
}

} // namespace bh::planning
