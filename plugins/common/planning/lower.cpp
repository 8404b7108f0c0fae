// Which lowering an unfused node gets, and the launches that are a single small kernel.
#include "common/planning/launch.hpp"
#include "common/planning/order.hpp"

namespace bh::planning {
namespace {

std::function<Lower> single(void (*run)(const Node&, const Call&)) {
  return [run](Lowering& lowering, const Fusion& fusion) {
    const Node& node = lowering.graph.nodes[fusion.anchor];
    return Launch{std::bind_front(run, node), tensors_of(node), node.op + " kernel"};
  };
}

cuda::Rows first_rows(const Node& node, const Call& call) {
  return rows_of(call.graph.input(node, 0));
}

void cast(const Node& node, const Call& call) {
  const Tensor& from = call.graph.input(node, 0);
  cuda::convert(
      {call.at(node.inputs[0]), static_cast<std::uint64_t>(from.layout.extent), from.dtype},
      call.destination(node.outputs[0]), call.stream());
}

Launch lower_cast(Lowering& lowering, const Fusion& fusion) {
  Launch launch = single(cast)(lowering, fusion);
  launch.overlap = casts_parameter(lowering.graph, fusion) ? Overlap::early : Overlap::none;
  return launch;
}

template <auto Kernel> void unary(const Node& node, const Call& call) {
  Kernel(first_rows(node, call), call.at(node.inputs[0]), call.at(node.outputs[0]), call.stream());
}

template <auto Kernel> void binary(const Node& node, const Call& call) {
  Kernel(first_rows(node, call), call.at(node.inputs[0]), call.at(node.inputs[1]),
         call.at(node.outputs[0]), call.stream());
}

/// Reads the ReLU's mask if there is one, so that the ReLU's result need not be kept.
Launch lower_relu_backward(Lowering& lowering, const Fusion& fusion) {
  Launch launch = single(binary<cuda::relu_backward>)(lowering, fusion);
  const Node& node = lowering.graph.nodes[fusion.anchor];
  if (const auto found = lowering.masks.find(node.inputs[1]); found != lowering.masks.end()) {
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

void multiply(const Node& node, const Call& call) {
  const cuda::Rows rows = first_rows(node, call);
  cuda::multiply(rows, rows.count / call.graph.input(node, 1).shape.pixels(),
                 call.at(node.inputs[0]), call.at(node.inputs[1]), call.at(node.outputs[0]),
                 call.stream());
}

void multiply_backward(const Node& node, const Call& call) {
  const Tensor& dy = call.graph.input(node, 0);
  cuda::sum_pixels(dy.shape, dy.dtype, call.at(node.inputs[0]), call.at(node.inputs[1]), 1,
                   call.at(node.outputs[0]), call.stream());
}

void reshape(const Node& node, const Call& call) {
  cuda::reshape(call.graph.input(node, 0), call.at(node.inputs[0]),
                call.graph.output(node, 0).shape, call.at(node.outputs[0]), call.stream());
}

void dropout(const Node& node, const Call& call) {
  cuda::dropout(first_rows(node, call), call.graph.input(node, 0).shape.n, DropoutRule(node),
                call.state, call.at(node.inputs[0]), call.at(node.outputs[0]), call.stream());
}

Launch lower_concat(Lowering& lowering, const Fusion& fusion) {
  const Node& node = lowering.graph.nodes[fusion.anchor];
  const std::int32_t result = node.outputs[0];
  if (lowering.views.contains(result)) {
    return {[](const Call&) {}, {}, "view, no copy", 0, BH_GROUP_VIEW};
  }
  std::vector<std::int32_t> tensors = parts_of(lowering.views, node);
  const auto run = [parts = tensors, result](const Call& call) {
    const cuda::Rows to = rows_of(call.graph.tensors[result]);
    std::int64_t offset = 0;
    for (const std::int32_t part : parts) {
      const cuda::Rows from = rows_of(call.graph.tensors[part]);
      cuda::copy_channels({from, call.at(part), 0, to, call.at(result), offset, from.channels},
                          call.stream());
      offset += from.channels;
    }
  };
  tensors.push_back(result);
  return {run, tensors, "concat kernel"};
}

void slice(const Node& node, const Call& call) {
  const cuda::Rows to = rows_of(call.graph.output(node, 0));
  cuda::copy_channels({first_rows(node, call), call.at(node.inputs[0]),
                       static_cast<std::int64_t>(node.number("offset")), to,
                       call.at(node.outputs[0]), 0, to.channels},
                      call.stream());
}

void cross_entropy(const Node& node, const Call& call) {
  const cuda::Logits logits{first_rows(node, call), call.at<float>(node.inputs[0]),
                            call.at<std::int32_t>(node.inputs[1])};
  auto* result = call.at<float>(node.outputs[0]);
  if (node.phase == BH_FORWARD) {
    cuda::cross_entropy(logits, result, call.at<std::int32_t>(node.outputs[1]), call.stream());
  } else {
    cuda::cross_entropy_backward(logits, call.at<float>(node.inputs[2]),
                                 static_cast<float>(node.number("weight")), result, call.stream());
  }
}

Launch lower_loss(Lowering& lowering, const Fusion& fusion) {
  const Node& node = lowering.graph.nodes[fusion.anchor];
  if (lowering.graph.input(node, 0).dtype != BH_F32) {
    node.refuse("the logits must be fp32");
  }
  return single(cross_entropy)(lowering, fusion);
}

Launch lower_sum(Lowering& lowering, const Fusion& fusion) {
  const Node& node = lowering.graph.nodes[fusion.anchor];
  const cuda::Rows rows = rows_of(lowering.graph.input(node, 0));
  const auto run = [=, reducer = lowering.reducer](const Call& call) {
    cuda::sum(rows, call.at(node.inputs[0]), call.at<float>(node.outputs[0]),
              call.with_scratch(reducer), call.stream());
  };
  return {run, tensors_of(node), "sum kernels", lowering.reducer.scratch_bytes(rows)};
}

void sum_backward(const Node& node, const Call& call) {
  cuda::sum_backward(rows_of(call.graph.output(node, 0)), call.at<float>(node.inputs[0]),
                     static_cast<float>(node.number("weight")), call.at(node.outputs[0]),
                     call.stream());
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

struct Rule {
  std::function<Lower> lower;
  std::vector<std::string> attributes = {};
};

std::map<std::string, Rule> with_activations(std::map<std::string, Rule> table) {
  for (const auto& [op, entry] : Activation::ops()) {
    table[op] = table[op + "_backward"] = {single(activation), entry.attributes};
  }
  return table;
}

const std::map<std::string, Rule>& rules() {
  static const std::vector<std::string> window{"stride", "pad", "dilation", "groups"};
  static const Rule pool{lower_pool, {"kernel", "stride", "pad"}};
  static const auto table =
      with_activations({{"conv", {lower_gemm, window}},
                        {"conv_backward_data", {lower_gemm, window}},
                        {"conv_backward_weights", {lower_wgrad, window}},
                        {"linear", {lower_gemm}},
                        {"linear_backward_data", {lower_gemm}},
                        {"linear_backward_weights", {lower_wgrad}},
                        {"bias_backward", {lower_bias_backward}},
                        {"batch_norm", {lower_batch_norm, {"eps", "momentum"}}},
                        {"batch_norm_inference", {lower_batch_norm, {"eps"}}},
                        {"batch_norm_backward", {lower_batch_norm_backward}},
                        {"cast", {lower_cast}},
                        {"relu", {single(unary<cuda::relu>)}},
                        {"relu_backward", {lower_relu_backward}},
                        {"add", {single(add)}},
                        {"multiply", {single(multiply)}},
                        {"multiply_backward", {single(multiply_backward)}},
                        {"reshape", {single(reshape)}},
                        {"dropout", {single(dropout), {"p", "seed"}}},
                        {"softmax", {single(unary<cuda::softmax>)}},
                        {"softmax_backward", {single(binary<cuda::softmax_backward>)}},
                        {"concat", {lower_concat}},
                        {"slice", {single(slice), {"offset"}}},
                        {"max_pool", pool},
                        {"max_pool_backward", pool},
                        {"avg_pool", pool},
                        {"avg_pool_backward", pool},
                        {"adaptive_max_pool", {lower_pool}},
                        {"adaptive_max_pool_backward", {lower_pool}},
                        {"adaptive_avg_pool", {lower_pool}},
                        {"adaptive_avg_pool_backward", {lower_pool}},
                        {"sum", {lower_sum}},
                        {"sum_backward", {single(sum_backward), {"weight"}}},
                        {"cross_entropy", {lower_loss}},
                        {"cross_entropy_backward", {lower_loss, {"weight"}}}});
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
    if (tensor.role == BH_GRADIENT && tensor.kind == BH_ACTIVATION) {
      node.refuse("only parameters' gradients can be added to");
    }
  }
}

} // namespace

std::int32_t add_mask(Lowering& lowering, const Fusion& fusion) {
  if (!fusion.has("relu")) {
    return -1;
  }
  const Node& relu = lowering.graph.nodes[fusion.node("relu")];
  const std::int32_t y = relu.outputs[0];
  const auto reads_mask = [&](std::int32_t node) {
    return lowering.graph.nodes[node].op == "relu_backward";
  };
  if (std::ranges::none_of(lowering.consumers[y], reads_mask)) {
    return -1;
  }
  const Shape bytes{rows_of(lowering.graph.tensors[y]).packs()};
  return lowering.masks[y] = lowering.graph.add(
             {relu.layer + ".mask", bytes, BH_U8, BH_PLAIN, BH_INTERNAL, channels_last(bytes)});
}

Launch lower_pool(Lowering& lowering, const Fusion& fusion) {
  const Graph& graph = lowering.graph;
  const Node& node = graph.nodes[fusion.anchor];
  const bool forward = node.phase == BH_FORWARD;
  const auto& with_argmax = forward ? node.outputs : node.inputs;
  const std::int32_t from = node.inputs[0];
  const std::int32_t to = result_of(graph, fusion.nodes().back());
  const std::int32_t argmax = with_argmax.size() > 1 ? with_argmax[1] : -1;
  const std::int32_t mask = mask_of(lowering, fusion.node("relu_backward"));
  const auto run = [=, geometry = pool_geometry(graph, node)](const Call& call) {
    (forward ? cuda::pool
             : cuda::pool_backward)({geometry, call.graph.tensors[from].dtype, call.at(from),
                                     call.at(to), call.at(argmax), call.at<std::uint8_t>(mask)},
                                    call.stream());
  };
  return {run, {from, to, argmax, mask}, node.op + " kernel"};
}

Launch lower(Lowering& lowering, const Fusion& fusion) {
  for (const std::int32_t node : fusion.nodes()) {
    require_supported(lowering.graph, lowering.graph.nodes[node]);
  }
  return fusion.pattern.empty()
             ? rules().at(lowering.graph.nodes[fusion.anchor].op).lower(lowering, fusion)
             : std::ranges::find(patterns, fusion.pattern, &Pattern::name)->lower(lowering, fusion);
}

} // namespace bh::planning
