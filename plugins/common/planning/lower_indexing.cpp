// Nodes that look up, reorder, join, cut, pad or resample.
#include "common/cuda/indexing.hpp"
#include "common/planning/rules.hpp"

#include <climits>

namespace bh::planning {
namespace {

cuda::Move move_of(const Node& node, const Call& call) {
  const Tensor& from = call.graph.input(node, 0);
  return {from.shape, call.graph.output(node, 0).shape, from.dtype, call.at(node.inputs[0]),
          call.at(node.outputs[0])};
}

std::vector<int> integers(const Node& node, const std::string& attribute) {
  const std::vector<double>& values = node.attributes.at(attribute);
  return {values.begin(), values.end()};
}

cuda::PerAxis per_axis(const Node& node, const std::string& attribute) {
  const std::vector<int> values = integers(node, attribute);
  return {values.at(0), values.at(1), values.at(2)};
}

template <class Choice> Choice choice_of(const Node& node, const std::string& attribute) {
  return static_cast<Choice>(static_cast<int>(node.number(attribute)));
}

/// By the name: the gradient of a concat is a strided_slice in the backward phase.
bool is_gradient_op(const Node& node) { return node.op.ends_with("_backward"); }

void embedding(const Node& node, const Call& call) {
  const Tensor& table = call.graph.input(node, 1);
  cuda::embedding(
      {rows_of(call.graph.output(node, 0)), table.shape.n, call.at<std::int32_t>(node.inputs[0])},
      call.at(node.inputs[1]), table.dtype, call.at(node.outputs[0]), call.stream());
}

/// A reshape permutes one axis.
Launch lower_permute(Lowering& lowering, const Fusion& fusion) {
  const Node& node = lowering.graph.nodes[fusion.anchor];
  const Shape& x = lowering.graph.input(node, 0).shape;
  if (x.elements() / x.n > INT_MAX) {
    node.refuse("a sample has 2^31 elements or more");
  }
  const bool reshapes = node.op == "reshape";
  const std::vector<int> shape =
      reshapes ? std::vector{static_cast<int>(x.elements() / x.n)} : integers(node, "shape");
  const std::vector<int> order = reshapes ? std::vector{0} : integers(node, "order");
  if (shape.size() > cuda::max_permuted_axes) {
    node.refuse("more than " + std::to_string(cuda::max_permuted_axes) + " axes");
  }
  const auto run = [=](const Call& call) {
    cuda::permute(move_of(node, call), shape, order, call.stream());
  };
  return {run, tensors_of(node), node.op + " kernel"};
}

/// `as_rows` says how to see each tensor.
void join_rows(const Call& call, const std::vector<std::int32_t>& parts, std::int32_t result,
               const std::function<cuda::Rows(const Tensor&)>& as_rows) {
  const cuda::Rows to = as_rows(call.graph.tensors[result]);
  std::int64_t offset = 0;
  for (const std::int32_t part : parts) {
    const cuda::Rows from = as_rows(call.graph.tensors[part]);
    cuda::copy_channels({from, call.at(part), 0, to, call.at(result), offset, from.channels},
                        call.stream());
    offset += from.channels;
  }
}

Launch lower_concat(Lowering& lowering, const Fusion& fusion) {
  const Node& node = lowering.graph.nodes[fusion.anchor];
  const std::int32_t result = node.outputs[0];
  std::vector<std::int32_t> tensors = parts_of(lowering.views, node);
  const auto run = [parts = tensors, result](const Call& call) {
    join_rows(call, parts, result, rows_of);
  };
  tensors.push_back(result);
  return {run, tensors, "concat kernel"};
}

/// With each image, or each line, as one long row, this too joins channels.
void spatial_concat(const Node& node, const Call& call) {
  const auto long_rows = [&](const Tensor& tensor) {
    const std::int64_t count = tensor.shape.n * (node.number("axis") == 1 ? 1 : tensor.shape.h);
    return cuda::Rows{count, tensor.layout.extent / count, tensor.dtype};
  };
  join_rows(call, node.inputs, node.outputs[0], long_rows);
}

void slice(const Node& node, const Call& call) {
  const cuda::Rows to = rows_of(call.graph.output(node, 0));
  cuda::copy_channels({first_rows(node, call), call.at(node.inputs[0]),
                       static_cast<std::int64_t>(node.number("offset")), to,
                       call.at(node.outputs[0]), 0, to.channels},
                      call.stream());
}

void strided_slice(const Node& node, const Call& call) {
  cuda::strided_slice(move_of(node, call),
                      {per_axis(node, "start"), per_axis(node, "step"), is_gradient_op(node)},
                      call.stream());
}

void pad(const Node& node, const Call& call) {
  cuda::pad(move_of(node, call),
            {per_axis(node, "before"), choice_of<cuda::PadMode>(node, "mode"),
             static_cast<float>(node.number("value")), is_gradient_op(node)},
            call.stream());
}

void resize(const Node& node, const Call& call) {
  cuda::resize(move_of(node, call),
               {node.number("mode") != 0, choice_of<cuda::Coordinates>(node, "coordinates"),
                is_gradient_op(node)},
               call.stream());
}

/// The gradient of a single pixel is a sum over the image, too long for one thread.
Launch lower_resize_backward(Lowering& lowering, const Fusion& fusion) {
  const Node& node = lowering.graph.nodes[fusion.anchor];
  const Shape& dx = lowering.graph.output(node, 0).shape;
  return dx.h * dx.w == 1 ? reduction(lowering, node, 1) : single(resize)(lowering, fusion);
}

} // namespace

Launch lower_embedding_backward(Lowering& lowering, const Fusion& fusion) {
  const Graph& graph = lowering.graph;
  const Node& node = graph.nodes[fusion.anchor];
  const cuda::Embedding sizes{rows_of(graph.input(node, 0)), graph.output(node, 0).shape.n};
  const std::int32_t addend = fusion.has("addend_cast")
                                  ? graph.nodes[fusion.node("addend_cast")].inputs[0]
                                  : other_term(graph, fusion.node("add"), node.outputs[0]);
  const std::int32_t result = result_of(graph, fusion.nodes().back());
  const auto run = [=](const Call& call) {
    cuda::embedding_backward({sizes.rows, sizes.table_rows, call.at<std::int32_t>(node.inputs[1])},
                             call.at(node.inputs[0]), call.typed(addend), call.destination(result),
                             call.scratch, call.stream());
  };
  return {run,
          {node.inputs[0], node.inputs[1], addend, result},
          "embedding_backward kernels",
          cuda::embedding_scratch_bytes(sizes)};
}

Rules indexing_rules() {
  const Rule slicing{single(strided_slice), {"start", "step"}};
  const Rule padding{single(pad), {"before", "mode", "value"}};
  return {{"embedding", {single(embedding)}},
          {"embedding_backward", {lower_embedding_backward}},
          {"reshape", {lower_permute}},
          {"permute", {lower_permute, {"shape", "order"}}},
          {"concat", {lower_concat}},
          {"spatial_concat", {single(spatial_concat), {"axis"}}},
          {"slice", {single(slice), {"offset"}}},
          {"strided_slice", slicing},
          {"strided_slice_backward", slicing},
          {"pad", padding},
          {"pad_backward", padding},
          {"resize", {single(resize), {"mode", "coordinates"}}},
          {"resize_backward", {lower_resize_backward, {"mode", "coordinates"}}}};
}

} // namespace bh::planning
