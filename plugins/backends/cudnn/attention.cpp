// cuDNN's fused attention, which it compiles at run time.
#include "backends/cudnn/engines.hpp"

#include <bench_host/device.hpp>
#include <bench_host/workspace.hpp>

#include <cudnn_frontend.h>

namespace bh::cudnn {
namespace {

namespace fe = cudnn_frontend;

enum AttentionUid : std::uint8_t {
  q_uid = 1,
  k_uid,
  v_uid,
  y_uid,
  dq_uid,
  dk_uid,
  dv_uid,
  dy_uid,
  statistics_uid
};

std::shared_ptr<fe::graph::Graph> describe(const cuda::AttentionProblem& problem) {
  auto graph = std::make_shared<fe::graph::Graph>();
  graph->set_io_data_type(problem.dtype == BH_F16 ? fe::DataType_t::HALF : fe::DataType_t::BFLOAT16)
      .set_intermediate_data_type(fe::DataType_t::FLOAT)
      .set_compute_data_type(fe::DataType_t::FLOAT);
  const std::int64_t sequences = std::int64_t{problem.samples} * problem.rows;
  const std::int64_t heads = problem.heads;
  const auto place = [&](fe::graph::Tensor_attributes& tensor, AttentionUid uid) {
    const bool of_keys = uid == k_uid || uid == v_uid || uid == dk_uid || uid == dv_uid;
    const std::int64_t tokens = of_keys ? problem.keys : problem.queries;
    const std::int64_t pitch =
        heads * problem.head_size * (problem.packed && uid != y_uid && uid != dy_uid ? 3 : 1);
    if (uid == statistics_uid) {
      tensor.set_dim({sequences, heads, tokens, 1})
          .set_stride({heads * tokens, tokens, 1, 1})
          .set_data_type(fe::DataType_t::FLOAT);
    } else {
      tensor.set_dim({sequences, heads, tokens, problem.head_size})
          .set_stride({tokens * pitch, problem.head_size, pitch, 1});
    }
    tensor.set_uid(uid);
  };
  const auto input = [&](AttentionUid uid) {
    fe::graph::Tensor_attributes tensor;
    place(tensor, uid);
    return graph->tensor(tensor);
  };
  if (problem.backward) {
    const auto [dq, dk, dv] =
        graph->sdpa_backward(input(q_uid), input(k_uid), input(v_uid), input(y_uid), input(dy_uid),
                             input(statistics_uid),
                             fe::graph::SDPA_backward_attributes()
                                 .set_causal_mask(problem.causal)
                                 .set_attn_scale(problem.scale));
    place(dq->set_output(true), dq_uid);
    place(dk->set_output(true), dk_uid);
    place(dv->set_output(true), dv_uid);
  } else {
    const auto [y, statistics] = graph->sdpa(input(q_uid), input(k_uid), input(v_uid),
                                             fe::graph::SDPA_attributes()
                                                 .set_generate_stats(true)
                                                 .set_causal_mask(problem.causal)
                                                 .set_attn_scale(problem.scale));
    place(y->set_output(true), y_uid);
    place(statistics->set_output(true), statistics_uid);
  }
  return graph;
}

std::unordered_map<std::int64_t, void*> addresses(const cuda::AttentionProblem& problem,
                                                  const cuda::AttentionOperands& operands) {
  const auto first = [&](const cuda::AttentionTensor& tensor) {
    return offset_by(tensor.data, tensor.first_channel * bh_dtype_bytes(problem.dtype));
  };
  std::unordered_map<std::int64_t, void*> found{{q_uid, first(operands.q)},
                                                {k_uid, first(operands.k)},
                                                {v_uid, first(operands.v)},
                                                {y_uid, first(operands.y)},
                                                {statistics_uid, operands.scratch}};
  if (problem.backward) {
    found.insert({{dq_uid, first(operands.dq)},
                  {dk_uid, first(operands.dk)},
                  {dv_uid, first(operands.dv)},
                  {dy_uid, first(operands.dy)}});
  }
  return found;
}

} // namespace

/// Its backward pass adds atomically. Scratch memory starts with the log-sum-exp in cuDNN's order.
std::optional<cuda::AttentionEngine> fused_attention(const cuda::AttentionProblem& problem,
                                                     Handles& handles, const Stream& main) {
  // Below this, a step would never win back the second or so of compiling.
  constexpr int min_tokens = 64;
  if (!is_half(problem.dtype) || problem.masked || problem.head_size % 8 != 0 ||
      (problem.backward && problem.deterministic) ||
      std::min(problem.queries, problem.keys) < min_tokens) {
    return {};
  }
  const auto graph = describe(problem);
  if (graph->build(handles.cudnn(main), {fe::HeurMode_t::A}).is_bad()) {
    return {};
  }
  const std::uint64_t workspace_at = aligned(sizeof(float) * problem.all_heads() * problem.queries);
  const auto run = [=, &handles](const cuda::AttentionOperands& operands, cudaStream_t stream) {
    auto* statistics = static_cast<float*>(operands.scratch);
    if (problem.backward) {
      cuda::transpose_log_sum_exp(problem, operands.log_sum_exp, statistics, true, stream);
    }
    auto pointers = addresses(problem, operands);
    if (auto status =
            graph->execute(handles.cudnn({stream}), pointers, offset_by(statistics, workspace_at));
        status.is_bad()) {
      throw Error("cuDNN's attention: " + status.get_message());
    }
    if (!problem.backward) {
      cuda::transpose_log_sum_exp(problem, statistics, operands.log_sum_exp, false, stream);
    }
  };
  return cuda::AttentionEngine{"cuDNN fused attention", true,
                               workspace_at + graph->get_workspace_size(), run};
}

} // namespace bh::cudnn
