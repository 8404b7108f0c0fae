#include "common/planning/lower_attention.hpp"

#include "common/cuda/attention.hpp"
#include "common/cuda/matmul.hpp"

#include <climits>

namespace bh::planning {
namespace {

/// The kernels take activations of one type, and count along each axis in 32 bits.
void require_product_operands(const Graph& graph, const Node& node) {
  for (const std::int32_t index : tensors_of(node)) {
    const Tensor& tensor = graph.tensors[index];
    if (tensor.kind != BH_PLAIN && tensor.dtype != graph.input(node, 0).dtype) {
      node.refuse("its operands and results must have one type");
    }
    if (std::max({tensor.shape.n, tensor.shape.h, tensor.shape.w}) > INT_MAX / 2) {
      node.refuse("an axis is longer than 2^30");
    }
  }
}

/// Names the node if the GPU has no engine for it.
auto engine_for(const Node& node, const auto& choose) {
  try {
    return choose();
  } catch (const Unsupported& error) {
    node.refuse(error.what());
  }
}

/// The places of an attention node's operands among its inputs.
struct AttentionInputs {
  explicit AttentionInputs(const Node& node)
      : backward(node.op == "attention_backward"), q(backward ? 3 : 0),
        packed(node.inputs.size() - q < 3), masked((node.inputs.size() - q) % 2 == 0) {}

  bool backward;
  std::size_t q;
  bool packed; ///< One tensor holds q, k and v, and one their gradients.
  bool masked;
};

cuda::AttentionProblem attention_problem(const Lowering& lowering, const Node& node) {
  const AttentionInputs inputs(node);
  const Tensor& q = lowering.graph.input(node, inputs.q);
  const Tensor& k = inputs.packed ? q : lowering.graph.input(node, inputs.q + 1);
  const int heads = static_cast<int>(node.number("heads"));
  return {.samples = static_cast<int>(q.shape.n),
          .rows = static_cast<int>(q.shape.h),
          .heads = heads,
          .head_size = static_cast<int>(q.shape.c) / (inputs.packed ? 3 : 1) / heads,
          .queries = static_cast<int>(q.shape.w),
          .keys = static_cast<int>(k.shape.w),
          .scale = static_cast<float>(node.number("scale")),
          .causal = node.number("causal") != 0,
          .backward = inputs.backward,
          .dtype = q.dtype,
          .allow_tf32 = (lowering.flags & BH_ALLOW_TF32) != 0,
          .masked = inputs.masked,
          .packed = inputs.packed,
          .deterministic = (lowering.flags & BH_DETERMINISTIC) != 0};
}

cuda::AttentionOperands attention_operands(const Node& node, const Call& call) {
  const AttentionInputs inputs(node);
  const auto whole = [&](std::int32_t tensor) {
    const std::int64_t pitch = cuda::padded(call.graph.tensors[tensor].shape.c);
    return cuda::AttentionTensor{call.at(tensor), static_cast<int>(pitch)};
  };
  // q, k or v, as `which` is 0, 1 or 2.
  const auto part = [&](const std::int32_t* tensors, int which) {
    cuda::AttentionTensor found = whole(tensors[inputs.packed ? 0 : which]);
    if (inputs.packed) {
      found.first_channel = static_cast<int>(call.graph.tensors[*tensors].shape.c) / 3 * which;
    }
    return found;
  };
  const std::int32_t* saved = inputs.backward ? &node.inputs[1] : node.outputs.data();
  cuda::AttentionOperands operands;
  operands.q = part(&node.inputs[inputs.q], 0);
  operands.k = part(&node.inputs[inputs.q], 1);
  operands.v = part(&node.inputs[inputs.q], 2);
  operands.y = whole(saved[0]);
  operands.log_sum_exp = call.at<float>(saved[1]);
  operands.mask = call.at<std::int32_t>(inputs.masked ? node.inputs.back() : -1);
  operands.scratch = call.scratch;
  if (inputs.backward) {
    operands.dq = part(node.outputs.data(), 0);
    operands.dk = part(node.outputs.data(), 1);
    operands.dv = part(node.outputs.data(), 2);
    operands.dy = whole(node.inputs[0]);
  }
  return operands;
}

/// Only heads that are no multiple of 8 can leave padding, which the kernels do not write.
void zero_padded_results(const Node& node, const Call& call) {
  for (const std::int32_t index : node.outputs) {
    const Tensor& result = call.graph.tensors[index];
    if (result.layout.extent != result.shape.elements()) {
      cuda::check(cudaMemsetAsync(call.at(index), 0, result.bytes(), call.stream()),
                  "cudaMemsetAsync");
    }
  }
}

} // namespace

Launch lower_attention(Lowering& lowering, const Fusion& fusion) {
  const Node& node = lowering.graph.nodes[fusion.anchor];
  require_product_operands(lowering.graph, node);
  const cuda::AttentionProblem problem = attention_problem(lowering, node);
  if (!(problem.scale > 0)) {
    node.refuse("the scale must be above 0");
  }
  const cuda::AttentionEngine engine =
      engine_for(node, [&] { return lowering.tuner.attention(problem); });
  const auto run = [node, attend = engine.run](const Call& call) {
    zero_padded_results(node, call);
    attend(attention_operands(node, call), call.stream());
  };
  return {run, tensors_of(node), engine.name, engine.scratch_bytes,
          engine.tensor_cores ? unsigned{BH_GROUP_TENSOR_CORES} : 0};
}

Launch lower_matmul(Lowering& lowering, const Fusion& fusion) {
  const Node& node = lowering.graph.nodes[fusion.anchor];
  require_product_operands(lowering.graph, node);
  const Tensor& a = lowering.graph.input(node, 0);
  const Shape& c = lowering.graph.output(node, 0).shape;
  const bool transpose_a = node.number("transpose_a") != 0;
  const cuda::MatmulProblem problem{.batch = c.n * c.h,
                                    .m = static_cast<int>(c.w),
                                    .n = static_cast<int>(c.c),
                                    .k = static_cast<int>(transpose_a ? a.shape.w : a.shape.c),
                                    .transpose_a = transpose_a,
                                    .transpose_b = node.number("transpose_b") != 0,
                                    .dtype = a.dtype,
                                    .allow_tf32 = (lowering.flags & BH_ALLOW_TF32) != 0};
  const cuda::MatmulEngine engine = engine_for(node, [&] { return cuda::matmul_engine(problem); });
  const auto run = [node, multiply = engine.run](const Call& call) {
    multiply(call.at(node.inputs[0]), call.at(node.inputs[1]), call.at(node.outputs[0]),
             call.stream());
  };
  return {run, tensors_of(node), engine.name, 0,
          engine.tensor_cores ? unsigned{BH_GROUP_TENSOR_CORES} : 0};
}

} // namespace bh::planning
