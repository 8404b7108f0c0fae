// Arithmetic with broadcasting, and sums along axes.
#include "common/cuda/arithmetic.hpp"
#include "common/planning/rules.hpp"

namespace bh::planning {
namespace {

double scale_of(const Node& node) {
  return node.attributes.empty() ? 1 : node.attributes.begin()->second.at(0);
}

cuda::Broadcast::Function function_of(const std::string& op) {
  using enum cuda::Broadcast::Function;
  return op.ends_with("multiply")  ? multiply
         : op.ends_with("divide")  ? divide
         : op.ends_with("where")   ? where
         : op.starts_with("prelu") ? prelu
                                   : add;
}

Launch lower_reduce_sum(Lowering& lowering, const Fusion& fusion) {
  const Node& node = lowering.graph.nodes[fusion.anchor];
  return reduction(lowering, node, scale_of(node));
}

Launch lower_bias_backward(Lowering& lowering, const Fusion& fusion) {
  const Node& node = lowering.graph.nodes[fusion.anchor];
  const cuda::Rows rows = rows_of(lowering.graph.input(node, 0));
  const auto run = [=, reducer = lowering.reducer](const Call& call) {
    cuda::bias_backward(rows, call.at(node.inputs[0]), call.destination(node.outputs[0]),
                        call.with_scratch(reducer), call.stream());
  };
  return {run, tensors_of(node), "bias_backward kernel", lowering.reducer.scratch_bytes(rows)};
}

} // namespace

/// The last input is the one that is broadcast. `expand` has no other, and `prelu_backward` has x
/// between the two. The one attribute, if there is one, is the kernel's `scale`.
Launch lower_arithmetic(Lowering& lowering, const Fusion& fusion) {
  const Node& node = lowering.graph.nodes[fusion.anchor];
  const std::vector<std::int32_t>& in = node.inputs;
  const std::int32_t a = source_of(lowering, in.size() > 1 ? in[0] : -1);
  const std::int32_t b = source_of(lowering, in.back());
  const std::int32_t key = in.size() > 2 ? in[1] : -1;
  const ResultTensors results(lowering, fusion, fusion.anchor);
  const auto run = [=, function = function_of(node.op)](const Call& call) {
    cuda::broadcast({function, call.graph.output(node, 0).shape, call.graph.tensors[b].shape,
                     static_cast<float>(scale_of(node)), call.typed(a), call.typed(b),
                     call.typed(key), results.at(call)},
                    call.stream());
  };
  return {run, {a, b, key, results.stored, results.narrow}, node.op + " kernel"};
}

/// With a "pool", the addend is a global average's gradient, which is read where it is still small.
Launch lower_multiply_add(Lowering& lowering, const Fusion& fusion) {
  const Graph& graph = lowering.graph;
  const Node& product = graph.nodes[fusion.anchor];
  const std::int32_t a = source_of(lowering, product.inputs[0]);
  const std::int32_t b = source_of(lowering, product.inputs[1]);
  const std::int32_t addend =
      fusion.has("pool")
          ? source_of(lowering, graph.nodes[fusion.node("pool")].inputs[0])
          : source_of(lowering, other_term(graph, fusion.node("add"), product.outputs[0]));
  const Shape shape = graph.output(product, 0).shape;
  const float scale = fusion.has("pool") ? 1 / static_cast<float>(shape.h * shape.w) : 1;
  const ResultTensors results(lowering, fusion, fusion.node("add"));
  const auto run = [=](const Call& call) {
    cuda::broadcast({cuda::Broadcast::Function::multiply,
                     shape,
                     call.graph.tensors[b].shape,
                     scale,
                     call.typed(a),
                     call.typed(b),
                     {},
                     results.at(call),
                     call.typed(addend),
                     call.graph.tensors[addend].shape},
                    call.stream());
  };
  return {run, {a, b, addend, results.stored, results.narrow}, "multiply-add kernel"};
}

Launch reduction(const Lowering& lowering, const Node& node, double scale) {
  const Shape from = lowering.graph.input(node, 0).shape;
  const Shape to = lowering.graph.output(node, 0).shape;
  const std::int32_t x = source_of(lowering, node.inputs[0]);
  const std::int32_t factor = source_of(lowering, optional_tensor(node.inputs, 1));
  const auto run = [=, reducer = lowering.reducer](const Call& call) {
    cuda::reduce_sum({from, to, call.graph.input(node, 0).dtype, static_cast<float>(scale),
                      call.typed(x), call.typed(factor), call.at(node.outputs[0])},
                     call.with_scratch(reducer), call.stream());
  };
  return {run,
          {x, factor, node.outputs[0]},
          node.op + " kernel",
          cuda::reduction_scratch_bytes(from, to, lowering.reducer)};
}

Rules arithmetic_rules() {
  return {{"broadcast_add", {lower_arithmetic, {"alpha"}}},
          {"expand", {lower_arithmetic, {"scale"}}},
          {"multiply", {lower_arithmetic}},
          {"broadcast_multiply", {lower_arithmetic}},
          {"broadcast_divide", {lower_arithmetic}},
          {"broadcast_where", {lower_arithmetic, {"invert"}}},
          {"prelu", {lower_arithmetic}},
          {"prelu_backward", {lower_arithmetic}},
          {"reduce_sum", {lower_reduce_sum, {"scale"}}},
          {"multiply_backward", {lower_reduce_sum}},
          {"bias_backward", {lower_bias_backward}}};
}

} // namespace bh::planning
